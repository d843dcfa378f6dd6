//! The proxy variables, beside the real curl.

use std::{
    io::{self, BufReader, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use super::*;
use crate::planning::{plan, providers::OPENAI};

/// Notes its `name` when it is called, and hangs up.
fn listener(name: &'static str, called: &Arc<Mutex<Vec<&'static str>>>) -> String {
    let (listener, called) = (TcpListener::bind("127.0.0.1:0").unwrap(), called.clone());
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || listener.incoming().for_each(|_call| called.lock().unwrap().push(name)));
    address
}

#[test]
#[ignore = "needs the real programs"]
fn each_request_takes_the_way_that_curl_takes() {
    tool("curl");
    let (model, address) = ("https://api.model.test", "https://10.1.2.3");
    for (url, variables, expected) in [
        (model, "https_proxy=http://A;all_proxy=socks5://B", Some("A")),
        (model, "https_proxy=A;HTTPS_PROXY=B", Some("A")),
        (model, "https_proxy=;HTTPS_PROXY=B", Some("B")),
        (model, "http_proxy=A;ALL_PROXY=socks5h://B", Some("B")),
        (model, "http_proxy=A", None),
        ("http://api.model.test", "http_proxy=A;https_proxy=B", Some("A")),
        ("http://api.model.test", "HTTP_PROXY=A", None),
        (model, "https_proxy=A;NO_PROXY=localhost, model.test", None),
        (model, "https_proxy=A;no_proxy=.MODEL.test;NO_PROXY=other", None),
        (model, "https_proxy=A;no_proxy=del.test", Some("A")),
        (model, "https_proxy=A;no_proxy=*", None),
        (address, "https_proxy=A;no_proxy=10.0.0.0/8", None),
        (address, "https_proxy=A;no_proxy=10.2.0.0/16", Some("A")),
    ] {
        let called = Arc::default();
        let [a, b] = ["A", "B"].map(|name| listener(name, &called));
        let mut world = World::new().with("OPENAI_API_KEY", "dummy").with("OPENAI_BASE_URL", url);
        for (name, value) in variables.split(';').filter_map(|pair| pair.split_once('=')) {
            world.set(name, value.replace('A', &a).replace('B', &b));
        }
        world.program("curl").args(["--silent", url]).output().unwrap();
        assert_eq!(called.lock().unwrap().drain(..).next(), expected, "curl, with {variables}");

        let mut server = world.serve();
        let look = json!({"issue_number": server.create(json!({}))["plan_id"], "format": "json"});
        until("a first try", || {
            server.call("get_workplan", look.clone())["usage"]["calls"].get(0).cloned()
        });
        assert_eq!(called.lock().unwrap().first().copied(), expected, "{variables}");
    }
}

#[test]
#[ignore = "needs the real programs"]
fn a_plan_comes_through_a_proxy_that_needs_a_password_and_alone_knows_the_host() {
    tool("curl");
    let (model, authority) = Mock::with_tls(|_| OPENAI.says(&plan().to_string()));
    let target = model.url.replace("https://localhost", "127.0.0.1");
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = proxy.local_addr().unwrap();
    let tunnel = thread::spawn(move || {
        let (mut client, _) = proxy.accept().unwrap();
        let request = http::read_request(&mut BufReader::new(&client)).unwrap();
        client.write_all(b"HTTP/1.1 200 Connected\r\n\r\n").unwrap();
        let server = TcpStream::connect(target).unwrap();
        for (from, to) in [(&client, &server), (&server, &client)] {
            let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
            thread::spawn(move || {
                io::copy(&mut from, &mut to).and(to.shutdown(std::net::Shutdown::Write))
            });
        }
        request
    });
    let mut world =
        OPENAI.configure(World::new(), &model).with("OPENAI_BASE_URL", "https://model.test");
    world.set("SSL_CERT_FILE", world.write("../ca.pem", authority));
    world.set("https_proxy", format!("http://ann:p%40ss@{address}"));
    assert_eq!(world.serve().planned(json!({}))["status"], "ready");
    let request = tunnel.join().unwrap();
    assert_eq!(
        [&request.path, &request.headers["proxy-authorization"]],
        ["model.test:443", "Basic YW5uOnBAc3M="]
    );

    let failed = world.with("https_proxy", "ftp://ann:swordfish@x").serve().planned(json!({}));
    assert_says(&failed["failure"], &["https_proxy is not a proxy's address"]);
    assert!(!failed.to_string().contains("swordfish"));
}
