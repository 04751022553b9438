// bug: order, 300th visit, in safe Rust: a letter leaves the queue before it counts as in flight
// functions: claim_letter is_drained
// flags: -C opt-level=1

use std::collections::VecDeque;
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

const LETTERS: usize = 300;

#[derive(Default)]
struct Outbox {
    queue: Mutex<VecDeque<u64>>,
    in_flight: AtomicUsize,
    delivered: AtomicUsize,
}

impl Outbox {
    fn claim_letter(&self) -> Option<u64> {
        let mut queue = self.queue.lock().unwrap();
        let letter = queue.pop_front()?;
        #[cfg(not(fixed))]
        drop(queue);
        self.in_flight.fetch_add(1, SeqCst);
        Some(letter)
    }

    fn deliver_all(&self) {
        while let Some(letter) = self.claim_letter() {
            black_box((0..4000).fold(letter, |sum, word| black_box(sum.rotate_left(5) ^ word)));
            self.delivered.fetch_add(1, SeqCst);
            self.in_flight.fetch_sub(1, SeqCst);
        }
    }

    fn is_drained(&self) -> bool {
        let queue = self.queue.lock().unwrap();
        queue.is_empty() && self.in_flight.load(SeqCst) == 0
    }
}

fn main() {
    let outbox = Outbox::default();
    outbox.queue.lock().unwrap().extend(0..LETTERS as u64);
    thread::scope(|scope| {
        scope.spawn(|| outbox.deliver_all());
        while !outbox.is_drained() {
            thread::sleep(Duration::from_millis(5));
        }
        assert_eq!(outbox.delivered.load(SeqCst), LETTERS);
    });
}
