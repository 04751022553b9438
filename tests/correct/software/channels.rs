//! Tests for Rust's own harness, which runs each on a thread with a stack overflow handler.
use std::sync::{mpsc, Mutex};
use std::thread;

#[test]
fn every_message_arrives() {
    let (sender, receiver) = mpsc::sync_channel(1);
    for number in 1..=3 {
        let sender = sender.clone();
        thread::spawn(move || sender.send(number).unwrap());
    }
    drop(sender);
    assert_eq!(receiver.iter().sum::<i32>(), 6);
}

#[test]
fn a_panic_poisons_the_lock() {
    let lock = Mutex::new(());
    thread::scope(|scope| {
        let worker = scope.spawn(|| {
            let _guard = lock.lock();
            panic!("expected");
        });
        assert!(worker.join().is_err());
    });
    assert!(lock.is_poisoned());
}
