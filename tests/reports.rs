//! Reports, in a real browser.

use crate::assess::ROUGH;
use crate::browser::Browser;
use crate::project::{Project, assert_has};
use crate::study::study;
use crate::surrogates::comparison;
use crate::vessels::{ascending, stl};

/// A phone's, a laptop's and a projector's.
const WIDTHS: [u32; 3] = [360, 1280, 1920];
/// The colours in a page's first view in three dimensions, and a sum of its pixels by place.
const PIXELS: &str = "{
    const pen = new OffscreenCanvas(60, 60).getContext('2d');
    pen.drawImage(document.querySelector('canvas'), 0, 0, 60, 60);
    const pixels = new Uint32Array(pen.getImageData(0, 0, 60, 60).data.buffer);
    [new Set(pixels).size, pixels.reduce((sum, pixel, place) => (sum + pixel * place) % 1e9)]
}";

#[test]
fn an_assessment_can_be_turned_loaded_saved_and_printed() {
    let Some(mut browser) = Browser::new("an assessment's report") else { return };
    let project = Project::empty();
    let table = project.write("a.stl", stl(&ascending(52.0))).assess(0, &format!("a.stl {ROUGH}"));
    WIDTHS.into_iter().rev().for_each(|width| browser.open(&project.path("out/assess/a/report.html"), width));
    let peak = table.column("peak_kpa").unwrap().numbers().unwrap()[0];
    assert_has(&browser.text(".pair .card"), "ESC 2024");
    assert_has(&browser.text(".pair .card"), &format!("{peak:.0} kPa at 120 mmHg"));
    assert_has(&browser.text("tr:has(mark)"), "pressure_mmhg120 mmHgassumed");
    assert_has(&browser.text("[data-kind=wall] svg"), "lesser curvature");

    let first = browser.value(PIXELS);
    assert!(first[0].as_u64() > Some(50), "the wall is not drawn: {first}");
    browser.drag("canvas");
    let turned = browser.value(PIXELS);
    browser.slide("[data-kind=wall] input", 6);
    assert!(turned != first && browser.value(PIXELS) != turned);
    assert!(browser.text("[data-kind=wall] output").starts_with("200 mmHg"));
    browser.slide("[data-kind=segment] input", 12);
    assert_eq!(browser.text(".screen code"), "--start 12 --end 80");

    let saved =
        String::from_utf8(browser.download("[data-kind=segment] [title='Save as SVG']", "diameter.svg")).unwrap();
    assert!(saved.starts_with("<svg") && saved.contains("Diameter (mm)") && saved.contains("not a medical device"));
    let saved = browser.download("[data-kind=wall] [title='Save as PNG']", "stress-map.png");
    assert!(saved.starts_with(b"\x89PNG") && saved.len() > 50_000);
    assert!(browser.print().len() > 50_000);
}

#[test]
fn names_stay_text_in_pages_and_spreadsheets() {
    let Some(mut browser) = Browser::new("names in reports") else { return };
    let (project, script) = (Project::new(""), "</script><script>alert(1)</script>");
    project
        .write("a.stl", stl(&ascending(45.0)))
        .write("<b>.csv", format!("case,file\n{script},a.stl\n=1+1,a.stl\n../up,a.stl\n"));
    project.ok(&format!("assess <b>.csv {ROUGH}"));
    assert_has(&project.read("out/assess/%3Cb%3E.csv"), "\n'=1+1,");
    browser.open(&project.path("out/assess/%3Cb%3E.html"), 1280);
    assert_eq!([browser.text("h1"), browser.text("td a")], ["<b>".to_owned(), format!("{script}\n=1+1\n../up")]);
    let link = browser.value("decodeURIComponent(document.querySelector('td a').pathname)");
    browser.open(link.as_str().unwrap().as_ref(), 1280);
    assert_eq!(browser.text("h1"), script);
    project.ok("report");
    browser.open(&project.path("out/report.html"), 1280);
    assert_has(&browser.text("td"), script);
}

#[test]
fn a_run_shows_its_cache_hits_failures_timeline_and_tables() {
    let Some(mut browser) = Browser::new("a run's report") else { return };
    let (project, page) = (study(), "out/report.html");
    assert_eq!(project.run("full")["report"], page);
    project.edit("heavy.sh", "seq $1", "[ $1 != 3 ] || { echo '<i>no licence'; exit 3; }; seq $1").fails(1, "run full");
    browser.open(&project.path(page), 1280);
    assert_has(&browser.text("header"), "Failed");
    assert_has(&browser.text("pre.failed"), "<i>no licence");
    let nodes = ["cached", "failed", "blocked"].map(|state| browser.text(&format!("[data-state={state}]")));
    assert_eq!(nodes, ["p.cases1 cached", "p.heavy11 ran, 1 failed", "p.light11 cached, 1 blocked\np.all1 blocked"]);
    assert_has(&browser.text("[data-kind=timeline] svg"), "p.heavy");
    assert_has(&browser.text("details dl"), "file heavy.sh");

    project.ok("report 1");
    browser.open(&project.path(page), 360);
    assert_has(&browser.text("header"), "Finished");
    assert_eq!(browser.value("document.querySelector('main > .scrolls tbody').rows.length"), 12);
    assert_has(&project.fails(2, "report 9"), "there is no such run");
}

#[test]
fn a_report_does_not_grow_with_its_tables() {
    let project = Project::new("[stages.cases]\nkind = 'table'\nfile = 'cases.csv'");
    let [few, many] = [300, 30_000].map(|rows| {
        project.write("cases.csv", (0..rows).map(|row| format!("n{row}\n")).collect::<String>()).run("p.cases");
        project.read("out/report.html").len()
    });
    assert!(many < few + 100, "{many} against {few}");
}

#[test]
fn the_studies_get_their_figures() {
    let Some(mut browser) = Browser::new("the studies' figures") else { return };
    let project = comparison();
    let confusion = "method,label,recommended,count\n<i>,monitor,monitor,17\n<i>,urgent,none,3\nrule,refer,urgent,5\n";
    let stage = |name: &str, file: &str| {
        format!(
            "[stages.{name}]\nkind = 'command'\nfiles = ['made/{file}']\nrun = ['cp', 'made/{file}', '.']\noutputs = ['{file}']\n"
        )
    };
    project.write("made/confusion.csv", confusion).write("made/history.csv", "step,loss\n1,2.5\n2,1.5\n");
    project.write("pipelines/language.toml", stage("decisions", "confusion.csv") + &stage("aligned", "history.csv"));
    project.run("aorta.maps aorta.accuracy language.decisions language.aligned");
    WIDTHS.into_iter().for_each(|width| browser.open(&project.path("out/report.html"), width));
    let titles = "Reference, prediction and error\nError against diameter\nBland-Altman plot of peak stress\n\
                  Training: validation error\nTraining: loss\nConfusion matrices\nAlignment: loss";
    assert_eq!(browser.text(".figures > figure > h3, .figures > .note"), titles);
    assert_has(&browser.text("[data-kind=confusion] svg"), "<i>");
    // For each case: the reference, three surrogates and the error.
    let cases = project.table("aorta.maps").rows() / aorta::grid::COLUMNS / 4;
    assert_eq!(browser.value("document.querySelectorAll('image.map').length"), 5 * cases);
    assert!(cases > 0 && browser.text("[data-kind=maps] svg").contains("Von Mises stress (kPa)"));
}

/// `.ci/run` gives it that of the quick study.
#[test]
#[ignore = "it opens the page that REPORT names"]
fn a_report_on_disk_opens() {
    let Some(mut browser) = Browser::new("a report on disk") else { return };
    WIDTHS.into_iter().for_each(|width| browser.open(std::env::var("REPORT").unwrap().as_ref(), width));
    assert_eq!(browser.text(".figures > .note"), "", "a figure is left out");
}
