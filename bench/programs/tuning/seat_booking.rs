// bug: atomicity, in safe Rust: seats are counted under one hold of the lock and taken under another
// functions: book_seats
// flags: -C opt-level=2
use std::hint::black_box;
use std::sync::Mutex;
use std::thread;

struct Flight {
    free_seats: Mutex<i32>,
}

impl Flight {
    #[cfg(not(fixed))]
    fn book_seats(&self, seats: i32) -> bool {
        if *self.free_seats.lock().unwrap() < seats {
            return false;
        }
        *self.free_seats.lock().unwrap() -= seats;
        true
    }

    #[cfg(fixed)]
    fn book_seats(&self, seats: i32) -> bool {
        let mut free_seats = self.free_seats.lock().unwrap();
        if *free_seats < seats {
            return false;
        }
        *free_seats -= seats;
        true
    }
}

fn cheapest_fare(offers: u64) -> Option<u64> {
    (0..offers)
        .map(|offer| black_box(offer) * 7919 % 1009)
        .min()
}

fn main() {
    let flight = Flight {
        free_seats: Mutex::new(3),
    };
    let booked = thread::scope(|scope| {
        let direct = scope.spawn(|| cheapest_fare(1_000).is_some() && flight.book_seats(2));
        let agency = scope.spawn(|| cheapest_fare(300_000).is_some() && flight.book_seats(2));
        [direct.join().unwrap(), agency.join().unwrap()]
    });
    assert_ne!(booked[0], booked[1], "exactly one party fits");
}
