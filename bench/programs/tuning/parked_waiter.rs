// bug: lost wake-up, in safe Rust: a waiter checks the latch first and registers itself afterwards
// functions: wait_until_open
// flags: -C opt-level=0
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};
use std::time::Duration;

#[derive(Default)]
struct Latch {
    opened: AtomicBool,
    waiter: Mutex<Option<Thread>>,
}

impl Latch {
    fn wait_until_open(&self) {
        let me = thread::current();
        #[cfg(fixed)]
        self.register(&me);
        while !self.opened.load(SeqCst) {
            #[cfg(not(fixed))]
            self.register(&me);
            thread::park();
        }
    }

    fn register(&self, waiter: &Thread) {
        *self.waiter.lock().unwrap() = Some(waiter.clone());
    }

    fn open(&self) {
        self.opened.store(true, SeqCst);
        if let Some(waiter) = self.waiter.lock().unwrap().as_ref() {
            waiter.unpark();
        }
    }
}

fn main() {
    let latch = Arc::new(Latch::default());
    let connected = Arc::clone(&latch);
    let connector = thread::spawn(move || {
        thread::sleep(Duration::from_millis(4));
        connected.open();
    });
    latch.wait_until_open();
    assert!(latch.opened.load(SeqCst));
    connector.join().unwrap();
}
