"""From raw tables to events, labels and a split, and then the labels that each column of Table 2 keeps."""

RAW = config["data"] or f"{OUT}/raw"


rule simulate_hospital:
    output:
        directory(f"{OUT}/raw"),
    log:
        f"{OUT}/logs/simulate_hospital.log",
    params:
        **config["hospital"],
        seed=config["seed"],
        code=code("simulate.hospital"),
    priority: FIRST
    threads: 1
    resources:
        mem_mb=memory(500 + config["hospital"]["tokens_per_patient"] / 4),
        runtime=minutes(5 + config["hospital"]["n_patients"] * config["hospital"]["tokens_per_patient"] / 3e7),
    shell:
        "{PHENOMIX} example hospital --patients {params.n_patients} --tokens {params.tokens_per_patient}"
        " --seed {params.seed} -o {output:q} > {log:q} 2>&1"


rule prepare:
    input:
        lambda wildcards: settings.table_files(RAW) if config["data"] else RAW,
    output:
        EVENTS,
        LABELS,
        SPLIT,
        f"{PREPARED}/attrition.csv",
    log:
        f"{OUT}/logs/prepare.log",
    params:
        folder=lambda wildcards: RAW,
        files=lambda wildcards: settings.stamp(RAW) if config["data"] else None,
        format=config["format"],
        features="--paper --no-dates",
        prepared=lambda wildcards, output: Path(output[0]).parent,
        seed=config["seed"],
        code=code("sources.prepare"),
    priority: FIRST
    threads: threads_by_size
    resources:
        mem_mb=memory(2500, 0.1),
        runtime=minutes(10, 0.02),
    shell:
        "{PHENOMIX} prepare {params.folder:q} --format {params.format} {params.features}"
        " --seed {params.seed} --threads {threads} -o {params.prepared:q} > {log:q} 2>&1"


rule draw_labels:
    input:
        labels=LABELS,
        split=SPLIT,
    output:
        f"{OUT}/labelled/{{percent,\\d+}}.csv",
    log:
        f"{OUT}/logs/labelled-{{percent}}.log",
    params:
        seed=config["seed"],
        code=code("study.ss3m.labelled"),
    localrule: True
    priority: FIRST
    threads: 1
    resources:
        mem_mb=memory(400, 50),
    shell:
        "{PHENOMIX} study labelled {input.labels:q} {input.split:q} --percent {wildcards.percent}"
        " --seed {params.seed} -o {output:q} > {log:q} 2>&1"
