"""The programs whose cold starts prefetch.py times. Each has three inputs."""

from pathlib import Path
from typing import NamedTuple


class Workload(NamedTuple):
    """The first two commands are recorded, and the first and the third are timed."""
    files: dict[str, str]
    commands: list[list[str]]
    preparation: list[str] = []


def java_class(name: str, body: str) -> str:
    return (f"import java.util.*;\npublic class {name} {{\n"
            f"  public static void main(String[] words) {{ {body} }}\n}}\n")


WORKLOADS = {
    "python3, importing pandas": Workload({
        "one.py": "import pandas\n",
        "two.py": "import pandas\n"
                  "table = pandas.DataFrame({'a': [1, 2, 3], 'b': ['x', 'y', 'x']})\n"
                  "print(table.groupby('b').sum())\n",
        "three.py": "import io, pandas\n"
                    "table = pandas.read_csv(io.StringIO('day,n\\n2030-01-02,4\\n2030-01-01,7'))\n"
                    "print(table.sort_values('day').describe().to_json())\n",
    }, [["/usr/bin/python3", f"{name}.py"] for name in ("one", "two", "three")]),
    "Node.js, a short script": Workload({
        "one.js": "console.log([1, 2, 3].map(n => n * n).join(' '));\n",
        "two.js": "const text = require('fs').readFileSync(__filename, 'utf8');\n"
                  "console.log(JSON.stringify({words: text.split(/\\W+/).length}));\n",
        "three.js": "const counts = new Map();\n"
                    "for (const word of 'to be or not to be'.match(/\\w+/g))\n"
                    "  counts.set(word, (counts.get(word) ?? 0) + 1);\n"
                    "Promise.resolve([...counts].sort()).then(rows => console.log(rows));\n",
    }, [["node", f"{name}.js"] for name in ("one", "two", "three")]),
    "a JVM, one small class": Workload({
        "One.java": java_class("One", 'System.out.println("hello");'),
        "Two.java": java_class("Two", "List<Integer> all = new ArrayList<>(List.of(3, 1, 2));"
                                      'all.sort((a, b) -> a - b); System.out.println("" + all);'),
        "Three.java": java_class("Three", "Map<String, Integer> counts = new TreeMap<>();"
                                          'for (String word : "to be or not to be".split(" "))'
                                          "  counts.merge(word, 1, Integer::sum);"
                                          "System.out.println(counts);"),
    }, [["java", name] for name in ("One", "Two", "Three")],
        ["javac", "One.java", "Two.java", "Three.java"]),
    "clang, a small file": Workload({
        "one.c": '#include <stdio.h>\nint main(void) { return puts("hello") < 0; }\n',
        "two.c": "#include <string.h>\nstruct node { struct node *next; char *name; };\n"
                 "int count(struct node *at, const char *name) {\n  int n = 0;\n"
                 "  for (; at; at = at->next) n += !strcmp(at->name, name);\n  return n;\n}\n",
        "three.c": "#include <stdlib.h>\ndouble *scale(const double *in, int n, int how) {\n"
                   "  double *out = malloc(n * sizeof *out);\n"
                   "  for (int i = 0; out && i < n; i++)\n"
                   "    switch (how) { case 0: out[i] = in[i] / n; break;\n"
                   "                   default: out[i] = in[i] * how; }\n  return out;\n}\n",
    }, [["clang", "-O2", "-c", f"{name}.c", "-o", "/dev/null"]
        for name in ("one", "two", "three")]),
}


def write_inputs(workload: Workload, folder: Path) -> None:
    for name, text in workload.files.items():
        (folder / name).write_text(text)
