//! Headless Chromium, driven through a pipe by its DevTools protocol. It can resolve no host.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use super::Folder;

/// Chromium reads commands from descriptor 3, and answers on 4. Its sandbox cannot start under root.
const START: &str = "exec chromium --headless --no-sandbox --disable-gpu --disable-background-networking \
    --disable-component-update --host-resolver-rules='MAP * ~NOTFOUND' --user-data-dir=chromium \
    --remote-debugging-pipe 3<&0 4>&1 >chromium.log 2>&1";

pub struct Browser {
    child: Child,
    answers: BufReader<ChildStdout>,
    session: Option<Value>,
    calls: u64,
    events: Vec<Value>,
}

impl Browser {
    pub fn start(folder: &Folder) -> Browser {
        let mut shell = Command::new("bash");
        shell.args(["-c", START]).current_dir(folder.path("")).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = shell.spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        let mut browser = Browser { child, answers, session: None, calls: 0, events: Vec::new() };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attached = browser.call("Target.attachToTarget", json!({"targetId": tab["targetId"], "flatten": true}));
        browser.session = Some(attached["sessionId"].clone());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser
    }

    fn receive(&mut self) -> Value {
        let mut message = Vec::new();
        self.answers.read_until(0, &mut message).unwrap();
        assert_eq!(message.pop(), Some(0), "Chromium has ended; see chromium.log");
        let message: Value = serde_json::from_slice(&message).unwrap();
        self.events.extend(message.get("method").map(|_| message.clone()));
        message
    }

    pub fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.calls += 1;
        let mut call = json!({"id": self.calls, "method": method, "params": parameters});
        self.session.iter().for_each(|session| call["sessionId"] = session.clone());
        self.child.stdin.as_ref().unwrap().write_all(format!("{call}\0").as_bytes()).unwrap();
        let id = self.calls;
        let mut answer = std::iter::repeat_with(|| self.receive()).find(|message| message["id"] == id).unwrap();
        assert_eq!(answer["error"], Value::Null, "{method}");
        answer["result"].take()
    }

    /// Opens a report, and waits until it is drawn.
    pub fn open(&mut self, page: &Path) {
        let loader =
            self.call("Page.navigate", json!({"url": format!("file://{}", page.display())}))["loaderId"].take();
        self.call("Page.setLifecycleEventsEnabled", json!({"enabled": true}));
        while !self
            .events
            .iter()
            .any(|event| event["params"]["name"] == "load" && event["params"]["loaderId"] == loader)
        {
            self.receive();
        }
        self.value("ready");
    }

    /// Sets the width of the window, and the colour scheme.
    pub fn look(&mut self, width: u32, scheme: &str) {
        let metrics = json!({"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", metrics);
        self.call(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
        self.await_value(
            &format!("innerWidth == {width} && matchMedia('(prefers-color-scheme: {scheme})').matches"),
            true,
        );
    }

    /// Runs `script` once the page has drawn what is pending.
    #[track_caller]
    pub fn value(&mut self, script: &str) -> Value {
        let frames = "new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)))";
        let expression = format!("{frames}.then(() => {script})");
        let mut answer = self
            .call("Runtime.evaluate", json!({"expression": expression, "awaitPromise": true, "returnByValue": true}));
        assert_eq!(answer["exceptionDetails"], Value::Null, "{script}");
        answer["result"]["value"].take()
    }

    /// The text of each element that `selector` matches.
    #[track_caller]
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let script = format!("Array.from(document.querySelectorAll({}), (one) => one.textContent)", json!(selector));
        serde_json::from_value(self.value(&script)).unwrap()
    }

    /// Waits until the element that `selector` matches has this text.
    #[track_caller]
    pub fn await_text(&mut self, selector: &str, text: &str) {
        self.await_value(&format!("document.querySelector({}).textContent", json!(selector)), text);
    }

    #[track_caller]
    fn await_value(&mut self, script: &str, wanted: impl Into<Value>) {
        const FRAMES: usize = 1000;
        let wanted = wanted.into();
        assert!((0..FRAMES).any(|_| self.value(script) == wanted), "{script} is {}", self.value(script));
    }

    /// Clicks with the mouse, at the middle of the first element that `selector` matches.
    #[track_caller]
    pub fn click(&mut self, selector: &str) {
        let found = format!("document.querySelector({})", json!(selector));
        self.value(&format!("{found}.scrollIntoView({{block: 'nearest'}})"));
        let area = self.value(&format!("{found}.getBoundingClientRect().toJSON()"));
        let [x, y] = [["x", "width"], ["y", "height"]]
            .map(|[start, length]| area[start].as_f64().unwrap() + area[length].as_f64().unwrap() / 2.0);
        for step in ["mouseMoved", "mousePressed", "mouseReleased"] {
            self.call(
                "Input.dispatchMouseEvent",
                json!({"type": step, "x": x, "y": y, "button": "left", "clickCount": 1}),
            );
        }
    }

    /// Checks that the page wrote nothing to the console, threw nothing, and asked for no other file.
    #[track_caller]
    pub fn assert_clean(&mut self) {
        self.value("0");
        let is_fault = |event: &&Value| match event["method"].as_str().unwrap() {
            "Runtime.exceptionThrown" | "Runtime.consoleAPICalled" | "Log.entryAdded" => true,
            "Network.requestWillBeSent" => {
                event["params"]["type"] != "Document"
                    && !event["params"]["request"]["url"].as_str().unwrap().starts_with("data:")
            }
            _ => false,
        };
        assert_eq!(self.events.iter().find(is_fault), None);
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // It leaves when its pipe closes. Until then it must be able to write.
        drop(self.child.stdin.take());
        let _ = std::io::copy(&mut self.answers, &mut std::io::sink());
        let _ = self.child.wait();
    }
}
