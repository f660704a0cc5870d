#!/bin/sh
# Writes the zip archives that a release attaches: vaultgate.plugin, and a <name>.skill for each skill.
set -eu
mkdir -p "${1:?usage: pack.sh DIR}"
into=$(cd "$1" && pwd)
cd "$(dirname "$0")"
zip -qr "$into/vaultgate.plugin" .claude-plugin/plugin.json skills
cd skills
for skill in *; do
    zip -qr "$into/$skill.skill" "$skill"
done
