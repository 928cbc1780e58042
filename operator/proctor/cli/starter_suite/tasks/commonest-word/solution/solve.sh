#!/bin/sh
tr -cs 'A-Za-z' '\n' < /app/notes.txt | tr 'A-Z' 'a-z' | sort | uniq -c | sort -rn | awk 'NR == 1 { print $2 }' > /app/word.txt
