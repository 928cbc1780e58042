#!/bin/sh
awk '$3 ~ /^5/' access.txt | wc -l > errors.txt
