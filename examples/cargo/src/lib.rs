//! Safe Rust has no data races, but a load and then a store is not one atomic step.
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

pub fn next_id(last: &AtomicU32) -> u32 {
    let id = last.load(SeqCst) + 1;
    last.store(id, SeqCst);
    id
}

#[test]
fn ids_are_unique() {
    let last = AtomicU32::new(0);
    std::thread::scope(|scope| {
        let first = scope.spawn(|| next_id(&last));
        let second = scope.spawn(|| next_id(&last));
        assert_ne!(first.join().unwrap(), second.join().unwrap());
    });
}

#[test]
fn ids_start_at_one() {
    assert_eq!(next_id(&AtomicU32::new(0)), 1);
}

#[test]
#[ignore = "takes a minute"]
fn ids_reach_the_maximum() {
    let last = AtomicU32::new(0);
    assert_eq!((0..u32::MAX).map(|_| next_id(&last)).last(), Some(u32::MAX));
}
