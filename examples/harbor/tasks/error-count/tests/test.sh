#!/bin/sh
if [ "$(cat /app/errors.txt)" -eq 3 ]; then echo 1; else echo 0; fi > /logs/verifier/reward.txt
