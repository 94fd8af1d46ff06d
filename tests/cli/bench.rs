//! `mimetry bench`. No test asserts a speed.

use serde_json::Value;

use crate::sandbox::Sandbox;

#[test]
fn it_times_the_chosen_works_with_no_data_and_leaves_nothing_behind() {
    let sandbox = Sandbox::new();
    let timings: Value =
        serde_json::from_str(&sandbox.ok("bench product collage --device cpu --threads 1 --json")).unwrap();
    let works = timings["works"].as_array().unwrap();
    assert!(works.iter().map(|work| &work["name"]).eq(["collage", "product"].iter()));
    assert!(works.iter().all(|work| work["seconds"].as_f64().unwrap() > 0.0));
    assert!(timings["device"].as_str().unwrap().starts_with("the CPU") && timings["threads"] == 1);
    assert_eq!(sandbox.path("").read_dir().unwrap().count(), 0);
    sandbox.refuses("bench resnet", "block64");
}
