use std::fs;

use serde_json::Value;

use super::*;
use crate::data::Shape;
use crate::support::threads;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/encoders").join(name)
}

fn expected<T: serde::de::DeserializeOwned>(key: &str) -> T {
    let all: Value = serde_json::from_slice(&fs::read(fixture("expected.json")).unwrap()).unwrap();
    serde_json::from_value(all[key].clone()).unwrap()
}

fn pictures(side: usize) -> Items {
    let bytes = (0..2 * 3 * side * side).map(|at| (at * at % 251) as u8).collect();
    Items::Pictures(Images::new(Shape { channels: 3, height: side, width: side }, bytes), side)
}

fn copy_of(name: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for file in fs::read_dir(fixture(name)).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
    }
    folder
}

fn largest_gap(a: &[f32], b: &[f32]) -> f32 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max)
}

#[test]
fn padding_changes_no_embedding() {
    // One long text among many short ones makes a batch go through the blocks in several parts.
    let texts = Items::Texts(
        (0..600).map(|number| "good ".repeat(if number == 7 { 200 } else { number % 4 })).collect(),
    );
    let embed = |gpu| Encoder::open(&fixture("bert"), Modality::Texts, gpu).unwrap().embed(&texts).unwrap();
    assert!(largest_gap(&embed(None), &embed(Some(&Device::flex()))) < 2e-5);
}

#[test]
fn embeddings_are_those_of_transformers() {
    for (name, modality, items) in [
        ("dinov2", Modality::Pictures, pictures(12)),
        ("vit", Modality::Pictures, pictures(28)),
        ("bert", Modality::Texts, Items::Texts(expected("texts"))),
        ("roberta", Modality::Texts, Items::Texts(expected("texts"))),
    ] {
        // The CPU stands in for a GPU, to run the blocks in Burn's own operations.
        for gpu in [None, Some(&Device::flex())] {
            let ours = Encoder::open(&fixture(name), modality, gpu).unwrap().embed(&items).unwrap();
            let theirs: Vec<f32> = expected(name);
            let gap = largest_gap(&ours, &theirs);
            assert!(gap < 2e-5, "{name} on {gpu:?}: {gap}");
        }
    }
}

#[test]
fn an_embedding_is_the_same_alone_in_a_batch_and_from_the_folder() {
    let texts = Items::Texts((0..300).map(|number| "a good box ".repeat(number % 7)).collect());
    let open = || Encoder::open(&fixture("bert"), Modality::Texts, None).unwrap();
    let together = threads::with(3, || open().embed(&texts)).unwrap();
    assert_eq!(open().embed(&texts.pick(&[299])).unwrap(), together[299 * 16..]);

    let folder = tempfile::tempdir().unwrap();
    open().remember(&texts, folder.path(), |_| {}).unwrap();
    let paths = Vec::from_iter(fs::read_dir(folder.path()).unwrap().map(|file| file.unwrap().path()));
    let mut damaged = fs::read(&paths[0]).unwrap();
    damaged[3] ^= 1;
    fs::write(&paths[0], damaged).unwrap();
    let again = open();
    again.remember(&texts, folder.path(), |_| {}).unwrap();
    assert_eq!((paths.len(), again.embed(&texts).unwrap()), (2, together));
}

#[test]
fn common_words_are_whole_and_in_the_order_of_the_vocabulary() {
    let words = Encoder::open(&fixture("bert"), Modality::Texts, None).unwrap().common_words(100);
    assert_eq!(
        words.join(" "),
        "the was parcel box came today and very good fine great bad poor awful not query"
    );
}

#[test]
fn a_damaged_or_unsupported_encoder_is_named() {
    for (file, old, new, cause) in [
        ("config.json", r#""bert""#, r#""gpt2""#, "architecture \"gpt2\" is not supported"),
        ("config.json", r#""gelu""#, r#""relu""#, "other than GELU"),
        ("config.json", r#""hidden_size": 16"#, r#""hidden_size": 8"#, "does not fit config.json"),
        ("config.json", r#"heads": 2"#, r#"heads": 0"#, "sizes do not fit"),
        ("config.json", r#"layers": 4"#, r#"layers": 4000000000"#, "encoder.layer.4"),
        ("config.json", "}", "", "damaged"),
        ("tokenizer.json", "WordPiece", "Nonsense", "tokenizer.json: it is damaged"),
    ] {
        let folder = copy_of("bert");
        let text = fs::read_to_string(folder.path().join(file)).unwrap();
        fs::write(folder.path().join(file), text.replace(old, new)).unwrap();
        let message = Encoder::open(folder.path(), Modality::Texts, None).err().unwrap().to_string();
        assert!(message.contains(cause), "{message}");
    }
    let folder = copy_of("dinov2");
    let weights = folder.path().join("model.safetensors");
    fs::write(&weights, &fs::read(&weights).unwrap()[..20_000]).unwrap();
    for (modality, cause) in
        [(Modality::Pictures, "truncated or damaged"), (Modality::Texts, "has no tokenizer.json")]
    {
        let message = Encoder::open(folder.path(), modality, None).err().unwrap().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
