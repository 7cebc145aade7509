import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { folder } from "./fixtures.js";

/** A self-signed certificate for loopback. */
export function certificate() {
  const [cert, key] = ["cert.pem", "key.pem"].map((name) => join(folder(), name));
  const subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost"];
  execFileSync(
    "openssl",
    ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-keyout", key, "-out", cert, ...subject],
    { stdio: "ignore" },
  );
  return { cert, key };
}
