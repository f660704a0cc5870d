#!/bin/sh
# Sends a file to a URL that vaultgate has reserved, and checks the answer. Run under the name replace-file.sh, it
# also checks which version was replaced. It never prints the URL. Exit status: 0 done, 1 failed, 2 wrong usage.
# Each skill must work when it is copied alone, so both hold this script, and a test keeps the two equal.
set -eu

name=${0##*/}
case $name in
replace-file.sh) send_arguments=4 old_usage=' <old sha256>' ;;
*) send_arguments=3 old_usage='' ;;
esac

usage() {
    printf 'usage: %s prepare <file>\n       %s send <file> <url>%s\n' "$name" "$name" "$old_usage" >&2
    exit 2
}

fail() {
    printf '%s: %s\n' "$name" "$1" >&2
    exit 1
}

measure() {
    if [ ! -f "$file" ] || [ ! -r "$file" ]; then fail "the first argument is not a file that can be read"; fi
    size=$(wc -c <"$file" | tr -d ' ')
    if command -v sha256sum >/dev/null; then sha256=$(sha256sum <"$file"); else sha256=$(shasum -a 256 <"$file"); fi
    sha256=${sha256%% *}
}

# One member of the server's one-line JSON answer, without its quotes.
member() {
    printf '%s\n' "$answer" | sed -n -E 's/.*[{,]"'"$1"'":("(([^"\\]|\\.)*)"|([^,}]*)).*/\2\4/p'
}

expect() {
    [ "$(member "$1")" = "$2" ] || fail "the server's $1 is not $2: $answer"
}

send() {
    # curl takes a bare "-" for standard input.
    case $file in -*) file=./$file ;; esac
    output=$(curl --silent --show-error --globoff --write-out '\n%{http_code}' --upload-file "$file" --url "$url") ||
        fail "the request failed. Reserve again before the next try"
    status=$(printf '%s\n' "$output" | tail -n 1)
    # A proxy's error page may quote the URL.
    answer=$(printf '%s\n' "$output" | sed -e '$d' -e 's|/up/[A-Za-z0-9_-]\{43\}|/up/<redacted>|g')
    case $status in 200 | 201) ;; *) fail "the server answered $status: $answer" ;; esac
    expect bytes "$size"
    expect sha256 "$sha256"
}

[ $# -ge 2 ] || usage
file=$2
case $1:$# in
prepare:2)
    measure
    printf 'filename=%s\nsize=%s\nsha256=%s\n' "${file##*/}" "$size" "$sha256"
    ;;
"send:$send_arguments")
    url=$3
    case $url in http://*/up/?* | https://*/up/?*) ;; *) usage ;; esac
    old=$(printf '%s' "${4:-}" | tr 'A-F' 'a-f')
    [ $# -eq 3 ] || printf '%s\n' "$old" | grep -Eq '^[0-9a-f]{64}$' || usage
    measure
    send
    if [ -n "$old" ]; then
        expect replaced true
        expect previousSha256 "$old"
        printf 'trashedAs=%s\n' "$(member trashedAs)"
        [ -z "$(member warning)" ] || printf 'warning=%s\n' "$(member warning)"
    fi
    printf 'path=%s\nbytes=%s\nsha256=%s\n' "$(member path)" "$size" "$sha256"
    ;;
*) usage ;;
esac
