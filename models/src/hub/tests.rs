use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;

use super::*;

/// The settings of a user who has only these variables.
fn hub_of(home: &Path, variables: &[(&str, &str)]) -> Hub {
    let variable = |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.to_owned());
    Hub::new(variable, Some(home.into())).unwrap()
}

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

#[test]
fn a_file_is_found_wherever_the_variables_put_the_cache() {
    let scenarios: [(&[_], _); 4] = [
        (&[("HF_HOME", "")], ".cache/huggingface/hub"),
        (&[("XDG_CACHE_HOME", "~/xdg")], "xdg/huggingface/hub"),
        (&[("XDG_CACHE_HOME", "~/xdg"), ("HF_HOME", "~/hf")], "hf/hub"),
        (&[("HF_HOME", "~/hf"), ("HF_HUB_CACHE", "~/models")], "models"),
    ];
    for (variables, cache) in scenarios {
        let home = tempfile::tempdir().unwrap();
        let hub = hub_of(home.path(), &[variables, &[("HF_HUB_OFFLINE", "1")]].concat());
        let refusal = hub.fetch("owner/model", "config.json").unwrap_err();
        assert!(refusal.to_string().contains("HF_HUB_OFFLINE"), "{refusal}");

        let model = home.path().join(cache).join("models--owner--model");
        let file = model.join("snapshots/abc/config.json");
        write(&model.join("refs/main"), "abc");
        write(&file, "{}");
        assert_eq!(hub.fetch("owner/model", "config.json").unwrap(), file);
    }
}

/// Downloads from a local test server, which replies with the `Authorization` header that it received.
fn authorization_sent(home: &Path, variables: &[(&str, &str)]) -> String {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}/", server.local_addr().unwrap());
    thread::spawn(move || {
        let (mut stream, _) = server.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
        assert_eq!(head[0], "GET /owner/model/resolve/main/config.json HTTP/1.1");
        let sent =
            head.iter().find_map(|line| line.strip_prefix("authorization: ")).unwrap_or("none");
        write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{sent}", sent.len()).unwrap();
    });
    let hub = hub_of(home, &[variables, &[("HF_ENDPOINT", &endpoint)]].concat());
    let path = hub.fetch("owner/model", "config.json").unwrap();
    let sent = fs::read_to_string(&path).unwrap();
    fs::remove_file(path).unwrap();
    sent
}

#[test]
fn a_download_sends_the_users_token() {
    let home = tempfile::tempdir().unwrap();
    let home = home.path();
    assert_eq!(authorization_sent(home, &[]), "none");
    write(&home.join(".cache/huggingface/token"), "saved\n");
    write(&home.join("elsewhere"), "moved");
    assert_eq!(authorization_sent(home, &[]), "Bearer saved");
    assert_eq!(authorization_sent(home, &[("HF_TOKEN_PATH", "~/elsewhere")]), "Bearer moved");
    assert_eq!(authorization_sent(home, &[("HF_TOKEN", "given")]), "Bearer given");
    assert_eq!(authorization_sent(home, &[("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")]), "none");
}
