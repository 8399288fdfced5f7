//! `report` and `export`, which write files for other programs.

use super::transcript::Transcript;

#[test]
fn the_data_of_a_page() {
    let mut transcript = Transcript::new();
    transcript.copy_in("native/src/leaks.c");
    transcript.run("report @inputs/shop.pb.gz");
    transcript.run("report @inputs/shop.pb.gz --phase serve --sort live -q -o serve.html");
    transcript.run("report @formats/profile-v1-leaks.pb.gz --focus lose_one --source native/src");
    transcript.run("report --diff @formats/profile-v1.pb.gz @inputs/shop.pb.gz -o diff.html");
    transcript.run("report @inputs/words.cpu.pb.gz --focus malloc -o cpu.html");
    transcript.assert_matches("report");
}

#[test]
fn exports() {
    let mut transcript = Transcript::new();
    transcript.run("export @inputs/shop.wat --format folded");
    transcript.run("export @inputs/shop.wat --format folded --metric live --phase serve");
    transcript.run("export @inputs/shop.wat --format folded --at serve -o live.folded");
    transcript.run("export @inputs/shop.wat --format speedscope");
    transcript.run("export @inputs/shop.pb.gz --format dhat");
    transcript.run("export @native/c-exact-O2.wasm --format folded --metric count");
    transcript.run("export @formats/profile-v1.pb.gz --format speedscope --metric peak");
    transcript.run("export @formats/profile-v1.pb.gz --format dhat -o dhat.json");
    transcript.run("export @wat/gc-try-table.wat --format dhat");
    transcript.run("export @wat/odd-names.wat --format folded");
    transcript.assert_matches("export");
}
