#!/bin/sh
nohup python3 -m http.server 8080 --directory /srv/status >/dev/null 2>&1 &
