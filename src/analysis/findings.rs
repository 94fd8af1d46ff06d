//! A report seen group by group.

use super::group::{self, Group, split_into_groups};
use super::revisions::RevisedMethods;
use super::standing::Climb;
use crate::defence::NONE;
use crate::results::{Level, Report, Revision, Trial, Verdict};

/// A report whose summaries are filled in, with each summary joined to its trials and their settings.
pub struct Findings<'a> {
    pub report: &'a Report,
    groups: Vec<Group<'a>>,
    revised_methods: RevisedMethods<'a>,
}

impl<'a> Findings<'a> {
    pub fn of(report: &'a Report) -> Self {
        let mut groups = Vec::new();
        for (trials, summary) in split_into_groups(&report.trials).zip(&report.summaries) {
            let spec = report.specs.0.get(&trials[0].name);
            groups.push(Group { position: groups.len(), summary, trials, spec });
        }
        Self { report, groups, revised_methods: RevisedMethods::of(report) }
    }

    /// The groups of the trials that have ended, in the report's order.
    pub fn groups(&self) -> impl Iterator<Item = Group<'a>> {
        self.groups.iter().copied()
    }

    /// The group whose summary has this position in the report.
    pub fn group(&self, position: usize) -> Group<'a> {
        self.groups[position]
    }

    pub fn under(&self, defence: &str) -> impl Iterator<Item = Group<'a>> {
        self.groups().filter(move |group| group.defence() == defence)
    }

    pub fn undefended(&self) -> impl Iterator<Item = Group<'a>> {
        self.under(NONE)
    }

    pub fn defended(&self) -> impl Iterator<Item = Group<'a>> {
        self.groups().filter(|group| !group.is_undefended())
    }

    pub fn strongest_undefended(&self) -> Option<Group<'a>> {
        group::strongest(self.undefended())
    }

    /// How each undefended group with a copy got there. Where none made a good one, a good copy that was made
    /// in spite of a defence counts too.
    pub fn climbs(&self) -> Vec<Climb<'a>> {
        let climb = |group: Group<'a>| Climb::of(self.report, group);
        let is_good = |climb: &Climb| climb.end().level() >= Level::Well;
        let mut climbs: Vec<Climb> = self.undefended().filter_map(climb).collect();
        if !climbs.iter().any(is_good) {
            climbs.extend(self.defended().filter_map(climb).filter(is_good));
        }
        climbs
    }

    pub fn verdict(&self) -> &'a Verdict {
        self.report.verdict.as_ref().expect("the report was analysed")
    }

    /// The group that the verdict rests on.
    pub fn best(&self) -> Option<Climb<'a>> {
        Climb::of(self.report, self.group(self.verdict().summary?))
    }

    /// The trial that the page takes its examples from: one of the strongest, or else one that is under way.
    pub fn featured(&self) -> Option<&'a Trial> {
        let candidates = match self.strongest_undefended() {
            Some(group) => group.trials,
            None => &self.report.unfinished,
        };
        candidates.iter().find(|trial| trial.error.is_none())
    }

    /// How many trials are still to end.
    pub fn trials_left(&self) -> usize {
        self.report.unfinished.len() + self.report.not_begun
    }

    /// How many trials failed, or are still to end.
    pub fn trials_without_a_copy(&self) -> usize {
        self.trials_left() + self.report.trials.iter().filter(|trial| trial.error.is_some()).count()
    }

    pub fn is_finished(&self) -> bool {
        self.trials_left() == 0
    }

    /// The revision that tells a trial from the others of its method, if one is needed.
    pub fn revision_to_show(&self, trial: &Trial) -> Option<Revision> {
        self.revised_methods.revision_to_show(trial)
    }
}
