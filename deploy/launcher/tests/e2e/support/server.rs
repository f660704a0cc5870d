//! A web server of a test's own, on loopback.

use std::io::{BufRead, BufReader, Read};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

pub struct Server {
    pub port: u16,
    /// Each request, with its headers in lower case.
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// `answer` gets each request as text, and writes the whole response.
    pub fn start(answer: impl Fn(&str, &mut TcpStream) -> std::io::Result<()> + Send + Sync + 'static) -> Self {
        let (listener, answer) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(answer));
        let server = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (answer, requests) = (answer.clone(), requests.clone());
                std::thread::spawn(move || {
                    let mut reader = BufReader::new(&stream);
                    let head: Vec<String> =
                        (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
                    let in_lower_case =
                        |(index, line): (usize, &String)| if index == 0 { line.clone() } else { line.to_lowercase() };
                    let mut request =
                        head.iter().enumerate().map(in_lower_case).collect::<Vec<_>>().join("\n") + "\n\n";
                    let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
                    reader.take(length.unwrap_or(0)).read_to_string(&mut request).unwrap();
                    requests.lock().unwrap().push(request.clone());
                    answer(&request, &mut stream)
                });
            }
        });
        server
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}
