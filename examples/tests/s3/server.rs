//! A MinIO for one test, and a client that shares no code with the library's. The bucket is open, so it signs nothing.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../dev/test-s3/server");

/// It has the bucket `test`, and is stopped when this is dropped.
pub struct Server {
    folder: TempDir,
    pub address: String,
}

impl Server {
    pub fn start() -> Self {
        let address = crate::hosts::free(1).remove(0);
        let server = Self { folder: TempDir::new().unwrap(), address };
        let mut script = Command::new(SCRIPT);
        let output = script
            .arg("start")
            .arg(server.folder.path())
            .arg(&server.address)
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        server
    }

    /// Gives the answer's body, unless there is no such object.
    fn request(&self, method: &str, rest: &str, body: &[u8]) -> Option<Vec<u8>> {
        let (mut connection, mut answer) = (TcpStream::connect(&self.address).unwrap(), Vec::new());
        let head = format!(
            "{method} /test{rest} HTTP/1.0\r\nHost: s3\r\nContent-Length: {}\r\n\r\n",
            body.len()
        );
        connection.write_all(&[head.as_bytes(), body].concat()).unwrap();
        connection.read_to_end(&mut answer).unwrap();
        let body =
            answer.split_off(answer.windows(4).position(|end| end == b"\r\n\r\n").unwrap() + 4);
        let head = String::from_utf8(answer).unwrap();
        assert!(head[9..].starts_with('2') || head[9..].starts_with("404"), "{head}");
        head[9..].starts_with('2').then_some(body)
    }

    pub fn put(&self, key: &str, bytes: impl AsRef<[u8]>) {
        self.request("PUT", &format!("/{key}"), bytes.as_ref()).unwrap();
    }

    pub fn get(&self, key: &str) -> Option<Vec<u8>> {
        self.request("GET", &format!("/{key}"), &[])
    }

    pub fn text(&self, key: &str) -> String {
        String::from_utf8(self.get(key).unwrap()).unwrap()
    }

    pub fn delete(&self, key: &str) {
        self.request("DELETE", &format!("/{key}"), &[]);
    }

    pub fn keys(&self, prefix: &str) -> Vec<String> {
        let xml = self
            .request("GET", &format!("?list-type=2&prefix={prefix}"), &[])
            .unwrap();
        let xml = String::from_utf8(xml).unwrap();
        assert!(xml.contains("<IsTruncated>false"));
        let keys = xml.split("<Key>").skip(1);
        keys.map(|rest| rest.split_once('<').unwrap().0.into()).collect()
    }

    /// The number of multipart uploads that are neither complete nor aborted. MinIO lists them only key by key, so this
    /// looks at its disk.
    pub fn unfinished_uploads(&self) -> usize {
        let by_key = fs::read_dir(self.folder.path().join("data/.minio.sys/multipart")).unwrap();
        let uploads = by_key
            .flatten()
            .flat_map(|key| fs::read_dir(key.path()))
            .flatten()
            .flatten();
        uploads
            .filter(|upload| upload.path().join("xl.meta").exists())
            .count()
    }

    /// Moves the visible objects under `prefix` to `folder`, as a consumer would. None may have come before.
    pub fn ship(&self, prefix: &str, folder: &Path) {
        for key in self.keys(prefix).iter().filter(|key| !key.contains("/.")) {
            let path = folder.join(key);
            assert!(!path.exists(), "{key} has appeared twice");
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, self.get(key).unwrap()).unwrap();
            self.delete(key);
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = Command::new(SCRIPT).arg("stop").arg(self.folder.path()).status();
    }
}
