// Holds memory in each kind of standard collection, and waits. Each path leads to about 256 KiB.
use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

const COUNT: usize = 64;
const BYTES: usize = 4096;

pub struct Session {
    pub id: usize,
    pub buffer: Vec<u8>,
}

pub struct Server {
    pub by_value: Vec<Session>,
    pub queue: VecDeque<Session>,
    pub by_id: HashMap<usize, Box<Session>>,
    pub shared: Vec<Arc<Session>>,
    pub banner: Option<String>,
}

static SERVER: Mutex<Option<Box<Server>>> = Mutex::new(None);

fn session(id: usize) -> Session {
    Session { id, buffer: vec![1; BYTES] }
}

fn main() {
    *SERVER.lock().unwrap() = Some(Box::new(Server {
        by_value: (0..COUNT).map(session).collect(),
        queue: (0..COUNT).map(session).collect(),
        by_id: (0..COUNT).map(|id| (id, Box::new(session(id)))).collect(),
        shared: (0..COUNT).map(|id| Arc::new(session(id))).collect(),
        banner: Some("x".repeat(COUNT * BYTES)),
    }));
    let pending: Vec<Session> = (0..COUNT).map(session).collect();
    println!("ready");
    std::thread::sleep(std::time::Duration::from_secs(600));
    println!("{}", pending.len() + pending[0].id + SERVER.lock().unwrap().iter().count());
}
