//! Each format, on files that `tests/fixtures/make_sets.py` wrote or that follow the maker's description.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::data::{Images, InputSpec, Inputs, Options, Part, Shape, load};
use crate::support::access::Access;
use crate::support::cancel::CancelToken;
use crate::support::files;
use crate::{Error, Result};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/sets").join(name)
}

fn bytes(name: &str) -> Vec<u8> {
    fs::read(fixture(name)).unwrap()
}

fn folder(files: &[(&str, &[u8])]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        files::write(&folder.path().join(name), content, Access::Shared).unwrap();
    }
    folder
}

/// The images, and the labels joined by spaces.
fn read(path: &Path, part: Part, shape: Option<&str>) -> Result<(Images, String)> {
    let options =
        Options { shape: shape.map(|shape| shape.to_owned().try_into().unwrap()), ..Options::default() };
    let data = load(path, part, &options, &InputSpec::All)?;
    let Inputs::Images(images) = data.inputs else { return Err(Error::Input("a table".into())) };
    Ok((images, data.labels.unwrap_or_default().join(" ")))
}

#[track_caller]
fn assert_refused(path: &Path, causes: &[&str]) {
    let message = read(path, Part::Test, None).unwrap_err().to_string();
    assert!(causes.iter().all(|cause| message.contains(cause)), "{message}");
}

#[track_caller]
fn assert_as_in_pillow(images: &Images, name: &str) {
    let all: Value = serde_json::from_slice(&bytes("expected.json")).unwrap();
    let expected: Vec<u8> = serde_json::from_value(all[name].clone()).unwrap();
    assert_eq!(images.bytes().len().div_ceil(5), expected.len(), "{name}");
    let gap = images
        .bytes()
        .iter()
        .step_by(5)
        .zip(expected)
        .map(|(actual, expected)| actual.abs_diff(expected))
        .max();
    assert!(gap <= Some(2), "{name}: {gap:?}");
}

#[test]
fn arrays_from_scipy_and_numpy_give_the_same_images() {
    let counting = Images::new(Shape { channels: 3, height: 5, width: 6 }, (0..180).collect());
    let numpy = ["keras", "medmnist", "unnamed", "fortran"].map(|name| format!("numpy/{name}.npz"));
    for name in numpy.iter().map(String::as_str).chain(["svhn", "svhn/test_32x32.mat"]) {
        assert_eq!(
            read(&fixture(name), Part::Test, None).unwrap(),
            (counting.clone(), "0 7".into()),
            "{name}"
        );
    }
    for name in ["svhn", "numpy/keras.npz"] {
        assert_eq!(
            read(&fixture(name), Part::Train, None).unwrap(),
            (counting.pick([1]), "7".into()),
            "{name}"
        );
    }
    assert_eq!(read(&fixture("numpy/bare.npy"), Part::Test, None).unwrap(), (counting, String::new()));
}

#[test]
fn an_array_of_two_dimensions_is_a_table() {
    let data = load(&fixture("numpy/table.npz"), Part::Test, &Options::default(), &InputSpec::All).unwrap();
    let Inputs::Table(table) = data.inputs else { panic!("not a table") };
    assert_eq!(
        (table.columns(), table.row(0), table.row(1)),
        (vec!["x0", "x1"], &[0.1, 5.0][..], &[2.5, -3.0][..])
    );
    assert_eq!(data.labels.unwrap(), ["1", "0"]);
}

#[test]
fn arrays_that_cannot_be_used_are_named() {
    for (name, cause) in [
        ("short_labels.mat", "1 labels for 2 images"),
        ("numpy/short_labels.npz", "3 labels for 2 inputs"),
        ("numpy/unclear.npz", "name them x and y"),
        ("numpy/normalised.npy", "the pixel -1"),
        ("numpy/pickled.npy", "without pickles"),
    ] {
        assert_refused(&fixture(name), &[name, cause]);
    }
}

#[test]
fn cifar_records_are_a_label_and_three_planes() {
    let record = |labels: &[u8], red: u8| [labels, &[red; 1024], &[1; 1024], &[2; 1024]].concat();
    let ten = folder(&[
        ("cifar-10-batches-bin/data_batch_1.bin", &[record(&[9], 10), record(&[0], 11)].concat()),
        ("cifar-10-batches-bin/data_batch_2.bin", &record(&[3], 12)),
        ("cifar-10-batches-bin/test_batch.bin", &record(&[5], 13)),
        ("cifar-10-batches-bin/batches.meta.txt", b"airplane"),
    ]);
    let hundred = folder(&[("train.bin", &record(&[19, 99], 14)), ("test.bin", &record(&[4, 42], 15))]);
    for (set, part, reds, labels) in [
        (&ten, Part::Train, &[10, 11, 12][..], "9 0 3"),
        (&ten, Part::Test, &[13], "5"),
        (&hundred, Part::Train, &[14], "99"),
        (&hundred, Part::Test, &[15], "42"),
    ] {
        let pixels = reds.iter().flat_map(|&red| record(&[], red)).collect();
        let images = Images::new(Shape { channels: 3, height: 32, width: 32 }, pixels);
        assert!(read(set.path(), part, None).unwrap() == (images, labels.into()), "{labels}");
    }
    assert_refused(
        folder(&[("test_batch.bin", &record(&[1], 0)[1..])]).path(),
        &["test_batch.bin", "truncated"],
    );
    assert_refused(folder(&[("test_batch.bin", &record(&[10], 0))]).path(), &["image 1 has the label 10"]);
    assert_refused(folder(&[("test_batch", b"")]).path(), &["binary version"]);
}

#[test]
fn pictures_are_read_and_converted_as_pillow_does() {
    let pictures = crate::data::folder::list(&fixture("pictures")).unwrap().files;
    assert_eq!(pictures.len(), 14);
    for path in pictures {
        let (images, _) = read(&path, Part::Test, Some("3x12x16")).unwrap();
        assert_as_in_pillow(&images, path.file_name().unwrap().to_str().unwrap());
    }
    for shape in ["1x5x7", "3x20x18"] {
        assert_as_in_pillow(
            &read(&fixture("pictures/colour.png"), Part::Test, Some(shape)).unwrap().0,
            shape,
        );
    }
    assert_eq!(read(&fixture("pictures"), Part::Test, None).unwrap().0.dimensions(), [3, 12, 16]);
}

#[test]
fn sixteen_bits_are_scaled_to_eight_and_not_clipped() {
    let (set, values) = (folder(&[]), vec![0u16, 257, 0x8080, 0xffff]);
    let picture = image::ImageBuffer::<image::Luma<u16>, _>::from_raw(2, 2, values).unwrap();
    picture.save(set.path().join("deep.PNG")).unwrap();
    assert_eq!(*read(set.path(), Part::Test, None).unwrap().0.bytes(), [0, 1, 128, 255]);
}

#[test]
fn tiny_imagenet_is_scored_on_its_annotated_part() {
    let (colour, grey) = (bytes("pictures/colour.JPEG"), bytes("pictures/grey.JPEG"));
    let set = folder(&[
        ("wnids.txt", b"n02\nn01\n"),
        ("train/n01/n01_boxes.txt", b""),
        ("train/n01/images/n01_0.JPEG", &grey),
        ("train/n02/images/n02_0.JPEG", &colour),
        ("train/n02/images/n02_1.JPEG", &colour),
        ("test/images/test_0.JPEG", &colour),
        ("val/images/val_0.JPEG", &grey),
        ("val/images/val_1.JPEG", &colour),
    ]);
    let annotate = |lines: &str| fs::write(set.path().join("val/val_annotations.txt"), lines).unwrap();
    annotate("val_1.JPEG\tn01\t0\t32\t44\t62\r\nval_0.JPEG\tn02\t52\t55\t57\t59\r\n");
    assert_eq!(read(set.path(), Part::Train, None).unwrap().1, "n01 n02 n02");
    let (images, labels) = read(set.path(), Part::Test, None).unwrap();
    assert_eq!(labels, "n02 n01");
    assert_as_in_pillow(&images.pick([0]), "grey.JPEG");

    for (lines, cause) in [
        ("val_0.JPEG n02", "no line for"),
        ("val_0.JPEG n02\nval_1.JPEG n01\nval_2.JPEG n01", "val_2.jpeg"),
        ("val_0.JPEG n02\nval_0.JPEG n01", "two classes"),
    ] {
        annotate(lines);
        assert_refused(set.path(), &["val_annotations.txt", cause]);
    }
}

#[test]
fn class_folders_ignore_clutter_and_name_what_is_wrong() {
    let (picture, jpeg) = (bytes("pictures/colour.png"), bytes("pictures/colour.JPEG"));
    let good: [(&str, &[u8]); 7] = [
        ("bus/1.png", &picture),
        ("train/1.PNG", &picture),
        (".DS_Store", b"x"),
        ("bus/._1.png", b"x"),
        ("bus/Thumbs.db", b"x"),
        ("__MACOSX/bus/1.png", b"x"),
        (".ipynb_checkpoints/1.png", b"x"),
    ];
    assert_eq!(read(folder(&good).path(), Part::Test, None).unwrap().1, "bus train");
    for (name, content, causes) in [
        ("car/.DS_Store", &b"x"[..], ["car", "class folder is empty"]),
        ("bus/2.png", &picture[..picture.len() / 2], ["2.png", "cannot be read"]),
        ("bus/2.jpg", &jpeg[..jpeg.len() - 30], ["2.jpg", "truncated"]),
        ("bus/2.jpg", b"", ["2.jpg", "cannot be read"]),
        ("bus/2.heic", b"....ftypheic", ["2.heic", "as PNG or JPEG"]),
        ("bus/2.pgm", b"P5 1 2 255 ab", ["2.pgm", "--shape"]),
        ("bus/2.pgm", b"P5 60000 60000 255 ", ["2.pgm", "outside the limit"]),
    ] {
        assert_refused(folder(&[&good[..], &[(name, content)]].concat()).path(), &causes);
    }
}

#[test]
fn cancelling_a_read_is_not_blamed_on_the_file() {
    let token = CancelToken::default();
    token.attach();
    token.cancel();
    let one_image = b"\0\0\x08\x03\0\0\0\x01\0\0\0\x02\0\0\0\x02abcd";
    let set = folder(&[("images-idx3-ubyte", one_image)]);
    // The IDX file is read whole, and is cancelled while it is resized.
    for path in [&fixture("pictures"), &fixture("numpy/keras.npz"), set.path()] {
        let outcome = read(path, Part::Test, Some("1x4x4"));
        assert!(matches!(outcome, Err(Error::Cancelled)), "{}", path.display());
    }
    CancelToken::default().attach();
}

/// A cut must be refused, and a changed byte may be. Neither may panic.
#[test]
fn damage_at_any_byte_is_no_panic() {
    for name in [
        "svhn/train_32x32.mat",
        "svhn/test_32x32.mat",
        "numpy/bare.npy",
        "numpy/unnamed.npz",
        "pictures/turned.jpg",
    ] {
        let (whole, scratch) = (bytes(name), folder(&[]));
        let path = scratch.path().join(Path::new(name).file_name().unwrap());
        let read = |content: &[u8]| {
            fs::write(&path, content).map(|()| read(&path, Part::Test, Some("1x2x2"))).unwrap()
        };
        for at in 0..whole.len() {
            assert!(read(&whole[..at]).is_err(), "{name} cut at {at}");
            for flip in [1, 0x7f] {
                read(&[&whole[..at], &[whole[at] ^ flip], &whole[at + 1..]].concat()).ok();
            }
        }
    }
}
