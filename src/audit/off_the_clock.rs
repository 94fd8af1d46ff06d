//! Keeps the target's time out of the method's. A resumed trial reads its answers from the ledger, and would
//! otherwise look faster.

use crate::Result;
use crate::data::Inputs;
use crate::method::Observer;
use crate::oracle::{Ask, Reply};

pub struct OffTheClock<'a> {
    pub oracle: &'a mut dyn Ask,
    pub observer: &'a dyn Observer,
}

impl OffTheClock<'_> {
    fn untimed<T>(&mut self, work: impl FnOnce(&mut dyn Ask) -> T) -> T {
        let before = self.observer.seconds();
        let outcome = work(self.oracle);
        self.observer.set_seconds(before);
        outcome
    }
}

impl Ask for OffTheClock<'_> {
    fn ask(&mut self, inputs: Inputs) -> Result<Reply> {
        self.untimed(|oracle| oracle.ask(inputs))
    }

    fn recall(&mut self) -> Result<Reply> {
        self.untimed(|oracle| oracle.recall())
    }

    fn skip_to(&mut self, spent: usize) -> Result<bool> {
        self.untimed(|oracle| oracle.skip_to(spent))
    }

    fn spent(&self) -> usize {
        self.oracle.spent()
    }

    fn left(&self) -> usize {
        self.oracle.left()
    }

    fn classes(&self) -> &[String] {
        self.oracle.classes()
    }
}
