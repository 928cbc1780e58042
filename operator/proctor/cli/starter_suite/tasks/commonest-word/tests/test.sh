#!/bin/sh
# The reward is the number in /logs/verifier/reward.txt. `proctor logs RUN TASK --verify` shows what is printed.
expected="rain"
answer=$(tr -d '[:space:]' < /app/word.txt)
echo "expected '$expected', got '$answer'"
if [ "$answer" = "$expected" ]; then echo 1; else echo 0; fi > /logs/verifier/reward.txt
