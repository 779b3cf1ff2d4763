"""Tables 2 and 3 of the SS3M paper: a job for each cell scores the test patients, and one more job evaluates them."""

from phenomix.study.ss3m.grid import MODELS, SAMPLERS, Cell, cells

SHOWCASE = config["showcase"]
GRID = cells(config["models"], {*config["n_phenotypes"], SHOWCASE["n_phenotypes"]}, config["label_percents"])


def sweeps(model):
    return config["sweeps"].get(model)


def sweeps_option(model):
    return f"--sweeps {sweeps(model)}" if sweeps(model) else ""


def cell_minutes(wildcards, input, attempt):
    """The serial sampler, at 160 phenotypes and 500 sweeps, sets the pace."""
    return minutes(10, 3 * (sweeps(Cell.parse(wildcards.cell).model) or 500) / 500)(wildcards, input, attempt)


def cell_threads(wildcards, input):
    return threads_by_size(wildcards, input) if MODELS[Cell.parse(wildcards.cell).model].threaded else 1


rule cell:
    """The checkpoint is no output, so that it outlives a killed job and the next one resumes from it."""
    input:
        events=EVENTS,
        split=SPLIT,
        labels=lambda wildcards: f"{OUT}/labelled/{Cell.parse(wildcards.cell).label_percent}.csv",
    output:
        scores=f"{OUT}/cells/{{cell}}.parquet",
    log:
        f"{OUT}/logs/{{cell}}.log",
    wildcard_constraints:
        cell=rf"({'|'.join(name for name in MODELS if name not in SAMPLERS)})-\d+",
    params:
        sweeps=lambda wildcards: sweeps_option(Cell.parse(wildcards.cell).model),
        seed=config["seed"],
        code=lambda wildcards: code_hash("study.ss3m.cell", MODELS[Cell.parse(wildcards.cell).model].module),
    threads: cell_threads
    resources:
        mem_mb=memory(800, 60),
        runtime=cell_minutes,
    shell:
        "{PHENOMIX} study cell {wildcards.cell} {input.events:q} {input.split:q} {input.labels:q} {params.sweeps}"
        " --seed {params.seed} --threads {threads} -o {output.scores:q} > {log:q} 2>&1"


use rule cell as ss3m_cell with:
    output:
        scores=f"{OUT}/cells/{{cell}}.parquet",
        model=f"{OUT}/cells/{{cell}}.model",
    wildcard_constraints:
        cell=rf"({'|'.join(SAMPLERS)})-P\d+-\d+",
    priority: 1  # The longest jobs start first, so that none runs alone at the end.


rule tables:
    input:
        labels=LABELS,
        split=SPLIT,
        scores=[f"{OUT}/cells/{cell}.parquet" for cell in GRID],
    output:
        table2=f"{OUT}/table2.csv",
        table3=f"{OUT}/table3.csv",
    log:
        f"{OUT}/logs/tables.log",
    params:
        n_phenotypes=SHOWCASE["n_phenotypes"],
        bootstrap=config["bootstrap"],
        seed=config["seed"],
        code=code("study.ss3m.tables"),
    threads: min(2, config["max_threads"])
    resources:
        mem_mb=memory(800, 5),
        runtime=minutes(10, 0.1),
    shell:
        "{PHENOMIX} study tables {PREPARED:q} {input.scores:q} --phenotypes {params.n_phenotypes}"
        " --bootstrap {params.bootstrap} --seed {params.seed} --threads {threads} -o {OUT:q} > {log:q} 2>&1"


rule accuracy:
    """Table 2 as a plot, and in Markdown."""
    input:
        rules.tables.output.table2,
    output:
        figure=f"{OUT}/accuracy.png",
        markdown=f"{OUT}/table2.md",
    log:
        f"{OUT}/logs/accuracy.log",
    params:
        code=code("study.ss3m.table_views"),
    localrule: True
    threads: 1
    resources:
        mem_mb=memory(500),
    shell:
        "{PHENOMIX} study accuracy {input:q} -o {OUT:q} > {log:q} 2>&1"
