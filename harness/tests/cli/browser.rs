//! Headless Chromium, with a real keyboard and mouse. It is driven over a pipe by the DevTools
//! protocol, so it needs no driver program and no socket.

use crate::{runs::Desk, support::system_tool};
use serde_json::{Value, json};
use std::{
    fs,
    io::{BufRead, BufReader, Write},
    os::unix::fs::MetadataExt,
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::mpsc::{self, Receiver},
    thread,
    time::Duration,
};

/// Only a browser that hangs takes this long.
const PATIENCE: Duration = Duration::from_secs(300);

/// What a test's expressions may call.
const WORDS: &str = r#"
    const one = (selector) => document.querySelector(selector);
    const all = (selector) => [...document.querySelectorAll(selector)];
    const shown = (selector) => all(selector).filter((each) => each.checkVisibility());
    const middle = (element) => {
        const box = element.getClientRects()[0];
        return [box.x + box.width / 2, box.y + box.height / 2];
    };
    const isInSight = (element) => element.contains(document.elementFromPoint(...middle(element)));
    // What an event sets off is done by the frame after the next.
    await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
"#;

pub struct Browser {
    process: Child,
    messages: Receiver<Value>,
    folder: PathBuf,
    session: Option<Value>,
    calls: u64,
    loads: u64,
    width: u32,
}

impl Browser {
    pub fn start(desk: &Desk) -> Option<Self> {
        let mut shell = Command::new("sh");
        // The protocol's pipes are descriptors 3 and 4.
        shell.args(["-c", r#"exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#, "sh"]);
        shell.arg(system_tool("chromium")?);
        shell.args(["--headless", "--disable-gpu", "--no-first-run", "--remote-debugging-pipe"]);
        shell.args(["--disable-background-networking", "--disable-component-update"]);
        shell.args(["--disable-sync", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]);
        shell.arg(format!("--user-data-dir={}", desk.path("profile").display()));
        let is_root = fs::metadata(desk.root()).unwrap().uid() == 0;
        shell.args(is_root.then_some("--no-sandbox"));
        let mut process = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (sender, messages) = mpsc::channel();
        let texts = BufReader::new(process.stdout.take().unwrap()).split(0).map_while(Result::ok);
        let mut values = texts.map(|text| serde_json::from_slice(&text).unwrap());
        thread::spawn(move || values.try_for_each(|value| sender.send(value)));

        let folder = desk.root().to_owned();
        let mut browser =
            Self { process, messages, folder, session: None, calls: 0, loads: 0, width: 0 };
        let mut tab = browser.call("Target.createTarget", json!({ "url": "about:blank" }));
        tab["flatten"] = true.into();
        browser.session = Some(browser.call("Target.attachToTarget", tab)["sessionId"].take());
        for domain in ["Page", "Runtime", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.call("Emulation.setFocusEmulationEnabled", json!({ "enabled": true }));
        browser.resize(1280);
        Some(browser)
    }

    /// Fails the test if a script has, or if the page asks for anything but a page.
    #[track_caller]
    fn receive(&mut self) -> Value {
        let message = self.messages.recv_timeout(PATIENCE).expect("the browser answers");
        let event = &message["params"];
        match message["method"].as_str() {
            Some("Page.loadEventFired") => self.loads += 1,
            Some("Runtime.exceptionThrown" | "Page.javascriptDialogOpening") => panic!("{event}"),
            Some("Network.requestWillBeSent") => {
                let url = event["request"]["url"].as_str().unwrap();
                let is_page = event["type"] == "Document" && url.starts_with("file:");
                assert!(is_page || url.starts_with("data:"), "the page asked for {url}");
            }
            _ => {}
        }
        message
    }

    #[track_caller]
    fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut call = json!({ "id": self.calls, "method": method, "params": params });
        if let Some(session) = &self.session {
            call["sessionId"] = session.clone();
        }
        let pipe = self.process.stdin.as_mut().unwrap();
        pipe.write_all(format!("{call}\0").as_bytes()).expect("the browser runs");
        loop {
            let mut message = self.receive();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
        }
    }

    /// Does something that loads a page, and waits for that page.
    #[track_caller]
    pub fn load_by(&mut self, action: impl FnOnce(&mut Self)) {
        let before = self.loads;
        action(self);
        while self.loads == before {
            self.receive();
        }
    }

    /// Loads a file of the desk afresh. A query and a fragment may follow its name.
    #[track_caller]
    pub fn open(&mut self, address: &str) {
        for url in ["about:blank".into(), format!("file://{}/{address}", self.folder.display())] {
            self.load_by(|browser| drop(browser.call("Page.navigate", json!({ "url": url }))));
        }
    }

    pub fn resize(&mut self, width: u32) {
        self.width = width;
        let screen =
            json!({ "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", screen);
    }

    /// The value of an expression, which may use [`WORDS`].
    #[track_caller]
    pub fn ask(&mut self, expression: &str) -> Value {
        let script = format!("(async () => {{ {WORDS} return ({expression}); }})()");
        let call = json!({ "expression": script, "returnByValue": true, "awaitPromise": true });
        let mut answer = self.call("Runtime.evaluate", call);
        assert!(answer["exceptionDetails"].is_null(), "{expression}: {}", answer["result"]);
        answer["result"]["value"].take()
    }

    #[track_caller]
    pub fn text(&mut self, expression: &str) -> String {
        self.ask(expression).as_str().expect(expression).to_owned()
    }

    #[track_caller]
    pub fn holds(&mut self, expression: &str) {
        assert_eq!(self.ask(expression), true, "at {} px: {expression}", self.width);
    }

    #[track_caller]
    pub fn click(&mut self, selector: &str) {
        let element = format!("one({selector:?})");
        self.holds(&format!("{element}.scrollIntoView({{block: 'center'}}), isInSight({element})"));
        let at = self.ask(&format!("middle({element})"));
        for kind in ["mousePressed", "mouseReleased"] {
            let event =
                json!({ "type": kind, "x": at[0], "y": at[1], "button": "left", "clickCount": 1 });
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    pub fn press(&mut self, key: Key) {
        let (name, code, text, modifiers) = match key {
            Key::Tab => ("Tab", 9, "", 0),
            Key::Enter => ("Enter", 13, "\r", 0),
            Key::Down => ("ArrowDown", 40, "", 0),
            Key::Paste => ("v", 86, "", 2),
        };
        for kind in ["keyDown", "keyUp"] {
            let event = json!({
                "type": kind, "key": name, "windowsVirtualKeyCode": code, "text": text, "modifiers": modifiers,
            });
            self.call("Input.dispatchKeyEvent", event);
        }
    }

    #[track_caller]
    pub fn focus(&mut self, selector: &str) {
        self.holds(&format!(
            "one({selector:?}).focus(), document.activeElement.matches({selector:?})"
        ));
    }

    #[track_caller]
    pub fn search(&mut self, words: &str) {
        self.focus("[name=search]");
        self.ask("document.activeElement.select()");
        self.call("Input.insertText", json!({ "text": words }));
    }

    /// Goes down a filter's list by the keyboard.
    #[track_caller]
    pub fn choose(&mut self, filter: &str, value: &str) {
        self.focus(&format!("[name={filter}]"));
        let place = "[...document.activeElement.options].findIndex((option) => option.value";
        let steps = format!("{place} === {value:?}) - document.activeElement.selectedIndex");
        for _ in 0..self.ask(&steps).as_u64().expect("the value is further down the list") {
            self.press(Key::Down);
        }
        self.holds(&format!("document.activeElement.value === {value:?}"));
    }
}

#[derive(Clone, Copy)]
pub enum Key {
    Tab,
    Enter,
    Down,
    Paste,
}

impl Drop for Browser {
    /// Chromium ends when its pipe is closed, which `wait` does first.
    fn drop(&mut self) {
        if thread::panicking() {
            let _ = self.process.kill();
        }
        let _ = self.process.wait();
    }
}
