#!/bin/sh
# The reward is the number in /logs/verifier/reward.txt. `proctor logs RUN TASK --verify` shows what is printed.
expected="60"
answer=$(tr -d '[:space:]' < /app/total.txt)
echo "expected '$expected', got '$answer'"
if [ "$answer" = "$expected" ]; then echo 1; else echo 0; fi > /logs/verifier/reward.txt
