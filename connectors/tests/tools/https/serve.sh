# shellcheck shell=bash
# A webhook receiver behind mutual TLS. Ports: HTTPS.

prepare() { :; }

start() {
  exec "${cache:?}/python/bin/python" "${here:?}/python/https.py" "$1"
}
