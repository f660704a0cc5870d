"""Makes a vault of any size from a seed: invented words, with the links, tags, properties and tasks of a real one."""

import itertools
import json
import random
from dataclasses import dataclass
from pathlib import Path

NOTES_PER_FOLDER = 100
VOCABULARY = 30_000
# How many notes link to the hub and have the common tag, if the vault has that many.
CROWD = 5000
GRAPH_NODES = 500
LONG_NOTE_BYTES = 5_000_000
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
HAN = [chr(code) for code in range(0x4E00, 0x4E00 + 2500)]
KANA = [chr(code) for code in range(0x3042, 0x3093)]


@dataclass
class Note:
    path: str
    title: str
    # A run of words from its body, and the title of a note that it links to.
    phrase: str
    linked: str

    @property
    def folder(self) -> str:
        return self.path.rpartition("/")[0]


class Vault:
    def __init__(self, root: Path, size: int, seed: int) -> None:
        self.root, self.random = root, random.Random(seed)
        words = {"".join(self.random.choices(SYLLABLES, k=self.random.randint(2, 4))) for _ in range(VOCABULARY)}
        self.words = sorted(sorted(words), key=len)
        # Zipf's law.
        self.weights = list(itertools.accumulate(1 / rank for rank in range(1, len(self.words) + 1)))
        self.titles = [f"{self.prose(2).title()} {number}" for number in range(size)]
        self.notes = [self.add_note(number) for number in range(size)]
        self.chinese = [self.add_unspaced("Chinese", number, HAN) for number in range(size // 50)]
        self.japanese = [self.add_unspaced("Japanese", number, HAN[:800] + KANA * 12) for number in range(size // 50)]
        for folder in sorted({note.folder for note in self.notes}):
            self.write(f"{folder}/index.md", f"---\nsummary: {self.prose(6)}\n---\n{self.prose(30)}\n")
        self.write("Hub.md", f"{self.prose(30)}\n")
        self.write(
            "Long.md", "".join(f"## Part {part}\n\n{self.prose(150)}\n\n" for part in range(LONG_NOTE_BYTES // 900))
        )
        self.add_graph()

    def prose(self, words: int) -> str:
        return " ".join(self.random.choices(self.words, cum_weights=self.weights, k=words))

    def write(self, path: str, text: str) -> None:
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text, encoding="utf-8")

    def add_note(self, number: int) -> Note:
        pick, title, phrase = self.random, self.titles[number], self.prose(6)
        folder = number // NOTES_PER_FOLDER
        links = pick.sample(self.titles, 4)
        in_crowd = number % max(len(self.titles) // CROWD, 1) == 0
        day = f"2026-{pick.randint(1, 12):02}-{pick.randint(1, 28):02}"
        lines = [
            "---",
            f"status: {pick.choice(['open', 'done', 'idea'])}",
            f"rating: {pick.randint(1, 100)}",
            f"created: {day}",
            f"tags: [topic{pick.randrange(max(len(self.titles) // 50, 1))}{', common' * in_crowd}]",
            "---",
            f"# {title}",
            f"{self.prose(60)}. See [[{links[0]}]] and [[{links[1]}#Details]]{', and the [[Hub]]' * in_crowd}.",
            "",
            "## Details",
            f"{phrase} {self.prose(int(pick.lognormvariate(4.8, 0.8)))}.",
            "",
            f"- [[{links[2]}|{self.prose(2)}]], [[{links[3]}]], [[index]]{', [[Nowhere]]' * (pick.random() < 0.002)}",
            f"- [{pick.choice(' xxx')}] {self.prose(5)} 📅 {day}",
        ]
        path = f"Area {folder // 30}/Folder {folder}/{title}.md"
        self.write(path, "\n".join(lines) + "\n")
        return Note(path, title, phrase, links[0])

    def add_unspaced(self, language: str, number: int, letters: list[str]) -> Note:
        weights = [1 / rank for rank in range(10, len(letters) + 10)]
        sentences = ["".join(self.random.choices(letters, weights, k=30)) + "。" for _ in range(20)]
        path = f"{language}/{number}.md"
        self.write(path, "\n".join(sentences))
        return Note(path, str(number), sentences[10][5:11], "")

    def add_graph(self) -> None:
        notes = self.notes[:GRAPH_NODES]
        nodes = [{"id": note.title, "label": note.title, "source_file": note.path} for note in notes]
        links = [
            {"source": one.title, "target": other.title, "relation": "references", "source_file": one.path}
            for one, other in itertools.pairwise(notes)
        ]
        self.write("graphify-out/graph.json", json.dumps({"nodes": nodes, "links": links}))
