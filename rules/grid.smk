"""Tables 2 and 3 of the SS3M paper: a job for each cell scores the test patients, and one more job evaluates them."""

from phenomix.study.ss3m.grid import MODELS, SAMPLERS, Cell, cells

SHOWCASE = config["showcase"]
SHOWCASE_CELL = Cell("ss3m", SHOWCASE["n_phenotypes"], SHOWCASE["label_percent"])
GRID = cells(
    config["models"],
    {*config["n_phenotypes"], SHOWCASE["n_phenotypes"]},
    config["label_percents"],
    names_alone=config["encoder"] != "none",
)


def sweeps(model):
    return config["sweeps"].get(model)


def sweeps_option(model):
    return f"--sweeps {sweeps(model)}" if sweeps(model) else ""


def cell_options(wildcards):
    cell = Cell.parse(wildcards.cell)
    if cell.model == "phenotyper":
        return f"--encoder {shlex.quote(config['encoder'])}"
    return "--showcase" if cell == SHOWCASE_CELL else ""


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
        options=cell_options,
        seed=config["seed"],
        code=lambda wildcards: code_hash("study.ss3m.cell", MODELS[Cell.parse(wildcards.cell).model].module),
    priority: SHORT
    threads: cell_threads
    resources:
        mem_mb=memory(800, 60),
        runtime=cell_minutes,
    shell:
        "{PHENOMIX} study cell {wildcards.cell} {input.events:q} {input.split:q} {input.labels:q} {params.sweeps}"
        " {params.options} --seed {params.seed} --threads {threads} -o {output.scores:q} > {log:q} 2>&1"


use rule cell as ss3m_cell with:
    output:
        scores=f"{OUT}/cells/{{cell}}.parquet",
        model=f"{OUT}/cells/{{cell}}.model",
    wildcard_constraints:
        cell=rf"({'|'.join(SAMPLERS)})-P\d+-\d+",
    priority: LONG


rule tables:
    input:
        labels=LABELS,
        split=SPLIT,
        scores=[f"{OUT}/cells/{cell}.parquet" for cell in GRID],
    output:
        table2=f"{OUT}/table2.csv",
        table3=f"{OUT}/table3.csv",
        left_out=f"{OUT}/left_out.csv",
    log:
        f"{OUT}/logs/tables.log",
    params:
        n_phenotypes=SHOWCASE["n_phenotypes"],
        bootstrap=config["bootstrap"],
        seed=config["seed"],
        code=code("study.ss3m.tables"),
    priority: SHORT
    threads: threads_by_size
    resources:
        mem_mb=memory(800, 5),
        runtime=minutes(10, 0.1),
    shell:
        "{PHENOMIX} study tables {PREPARED:q} {input.scores:q} --phenotypes {params.n_phenotypes}"
        " --bootstrap {params.bootstrap} --seed {params.seed} --threads {threads} -o {OUT:q} > {log:q} 2>&1"


rule accuracy:
    """Table 2 as a plot, and in Markdown."""
    input:
        table2=rules.tables.output.table2,
        left_out=rules.tables.output.left_out,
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
        "{PHENOMIX} study accuracy {input.table2:q} -o {OUT:q} > {log:q} 2>&1"


def report_left_out():
    """Say at the end of a run which cells had more conditions than phenotypes."""
    from phenomix.study.results import read_result

    if (file := Path(rules.tables.output.left_out)).exists() and (n_cells := len(read_result(file))):
        logger.warning(f"{n_cells} cells of Table 2 have more conditions than phenotypes, and are left out: see {file}.")
