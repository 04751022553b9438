#!/bin/bash
# Two visitors at once must be given different numbers.
exec 3<>"/dev/tcp/127.0.0.1/$1" 4<>"/dev/tcp/127.0.0.1/$1"
read -r first <&3
read -r second <&4
if [[ $first == "$second" ]]; then
    echo "error: both visitors were number $first"
    exit 1
fi
