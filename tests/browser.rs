//! Headless Chromium with no network, driven through its debugging pipe.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use base64::Engine;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::project::{is_installed, wait_until};

const FLAGS: [&str; 9] = [
    "--headless",
    "--no-sandbox",
    "--remote-debugging-pipe",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    // WebGL without a GPU.
    "--enable-unsafe-swiftshader",
];

pub struct Browser {
    process: Child,
    replies: BufReader<ChildStdout>,
    folder: TempDir,
    session: Option<Value>,
    /// Errors, dialogs, and requests for anything that is not in the page.
    troubles: Vec<Value>,
    page: String,
}

impl Browser {
    pub fn new(needed_by: &str) -> Option<Self> {
        let program = std::env::var("CHROMIUM").unwrap_or("chromium".into());
        is_installed(&program, needed_by).then_some(())?;
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", "exec \"$0\" \"$@\" 3<&0 4>&1 >/dev/null 2>&1", &program]).args(FLAGS);
        command.arg(format!("--user-data-dir={}/profile", folder.path().display()));
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self { process, replies, folder, session: None, troubles: vec![], page: String::new() };
        browser
            .call("Browser.setDownloadBehavior", json!({ "behavior": "allow", "downloadPath": browser.folder.path() }));
        let target = browser.call("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        browser.session = Some(
            browser.call("Target.attachToTarget", json!({ "targetId": target, "flatten": true }))["sessionId"].take(),
        );
        for domain in ["Runtime", "Log", "Network", "Page"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        Some(browser)
    }

    /// In a window of this width. Each figure must be drawn, and nothing may stick out of the window.
    #[track_caller]
    pub fn open(&mut self, page: &Path, width: u32) {
        let window = json!({ "width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", window);
        self.page = store::Sharing::url_of(&page.canonicalize().unwrap());
        self.value("window.old = true");
        self.call("Page.navigate", json!({ "url": self.page }));
        wait_until("the page has loaded", || self.value("!window.old && document.readyState == 'complete'") == true);
        assert_eq!(
            self.value("[...document.querySelectorAll('figure:not(:has(svg)) h3')].map(h => h.textContent)"),
            json!([])
        );
        assert_eq!(self.value("document.documentElement.scrollWidth <= innerWidth"), true);
    }

    /// What a script gives. There must have been no trouble so far.
    #[track_caller]
    pub fn value(&mut self, script: &str) -> Value {
        let mut reply =
            self.call("Runtime.evaluate", json!({ "expression": script, "returnByValue": true, "awaitPromise": true }));
        assert!(reply["exceptionDetails"].is_null() && self.troubles.is_empty(), "{reply}\n{:#?}", self.troubles);
        reply["result"]["value"].take()
    }

    /// Of each element that matches, a line each.
    #[track_caller]
    pub fn text(&mut self, selector: &str) -> String {
        let texts = self.value(&format!(
            "[...document.querySelectorAll({selector:?})].map(found => found.textContent).join('\\n')"
        ));
        texts.as_str().unwrap().to_owned()
    }

    pub fn slide(&mut self, selector: &str, to: u32) {
        self.value(&format!(
            "Object.assign(document.querySelector({selector:?}), {{ value: {to} }}).dispatchEvent(new Event('input'))"
        ));
    }

    pub fn drag(&mut self, selector: &str) {
        let found = format!("document.querySelector({selector:?})");
        let place = self.value(&format!("{found}.scrollIntoView(), {found}.getBoundingClientRect().toJSON()"));
        for (kind, right) in [("mousePressed", 50.0), ("mouseMoved", 150.0), ("mouseReleased", 150.0)] {
            let (x, y) = (place["x"].as_f64().unwrap() + right, place["y"].as_f64().unwrap() + 50.0);
            self.call(
                "Input.dispatchMouseEvent",
                json!({ "type": kind, "x": x, "y": y, "button": "left", "buttons": 1 }),
            );
        }
    }

    /// Clicks a button, and returns the file of this name that it saves.
    pub fn download(&mut self, selector: &str, name: &str) -> Vec<u8> {
        self.value(&format!("document.querySelector({selector:?}).click()"));
        let path = self.folder.path().join(name);
        wait_until("the file is saved", || {
            self.value("true") == true && path.metadata().is_ok_and(|file| file.len() > 0)
        });
        std::fs::read(path).unwrap()
    }

    /// As PDF.
    pub fn print(&mut self) -> Vec<u8> {
        base64::engine::general_purpose::STANDARD
            .decode(self.call("Page.printToPDF", json!({}))["data"].as_str().unwrap())
            .unwrap()
    }

    fn call(&mut self, method: &str, parameters: Value) -> Value {
        let mut request = json!({ "id": 1, "method": method, "params": parameters });
        self.session.iter().for_each(|session| request["sessionId"] = session.clone());
        write!(self.process.stdin.as_ref().unwrap(), "{request}\0").unwrap();
        loop {
            let mut bytes = vec![];
            self.replies.read_until(0, &mut bytes).unwrap();
            let mut message: Value =
                serde_json::from_slice(bytes.strip_suffix(&[0]).expect("Chromium has ended")).unwrap();
            let about = &message["params"];
            let trouble = match message["method"].as_str() {
                None => return message["result"].take(),
                Some("Page.javascriptDialogOpening") => panic!("{message}"),
                Some("Runtime.exceptionThrown" | "Runtime.consoleAPICalled") => true,
                Some("Log.entryAdded") => about["entry"]["level"] == "error",
                Some("Network.requestWillBeSent") => {
                    let url = about["request"]["url"].as_str().unwrap();
                    url != self.page && !url.starts_with("data:") && !url.starts_with("blob:")
                }
                Some(_) => false,
            };
            self.troubles.extend(trouble.then_some(message));
        }
    }
}

impl Drop for Browser {
    /// It ends when its pipe closes.
    fn drop(&mut self) {
        self.process.stdin.take();
        self.process.wait().ok();
    }
}
