"""A whole phenome from code lists, a job for each part. It is outside the default run: ask for phenome.parquet."""

PHENOME, PARTS = f"{OUT}/phenome", config["phenome"]["parts"]
PHENOME_EVENTS = f"{PHENOME}/data/events.parquet"


def code_lists(wildcards):
    if not config["phenome"]["code_lists"]:
        raise WorkflowError("A phenome needs code lists. Add --config 'phenome={code_lists: FILE}'.")
    return config["phenome"]["code_lists"]


use rule prepare as phenome_events with:
    output:
        events=PHENOME_EVENTS,
    log:
        f"{OUT}/logs/phenome-prepare.log",
    params:
        folder=lambda wildcards: RAW,
        files=lambda wildcards: settings.stamp(RAW) if config["data"] else None,
        format=config["format"],
        features="--no-dates",  # Unlike the paper's, these have the diagnoses.
        prepared=lambda wildcards, output: Path(output.events).parent,
        seed=config["seed"],
        code=code("sources.prepare"),


rule phenome_fit:
    input:
        events=PHENOME_EVENTS,
        code_lists=code_lists,
    output:
        f"{PHENOME}/{{part,\\d+}}-of-{PARTS}.model",
    log:
        f"{OUT}/logs/phenome-fit-{{part}}.log",
    params:
        encoder=config["encoder"],
        seed=config["seed"],
        code=code("cli.fit", "models.phenotyper"),
    threads: threads_by_size
    resources:
        mem_mb=memory(1500, 60),
        runtime=minutes(15, 0.2),
    shell:
        "{PHENOMIX} fit {input.events:q} --code-lists {input.code_lists:q} --part {wildcards.part}/{PARTS}"
        " --encoder {params.encoder:q} --seed {params.seed} --threads {threads} -o {output:q} > {log:q} 2>&1"


rule phenome_scores:
    input:
        model=rules.phenome_fit.output[0],
        events=PHENOME_EVENTS,
    output:
        temp(f"{PHENOME}/{{part,\\d+}}-of-{PARTS}.parquet"),
    log:
        f"{OUT}/logs/phenome-scores-{{part}}.log",
    params:
        above=config["phenome"]["above"],
        code=code("cli.predict", "models.phenotyper"),
    threads: threads_by_size
    resources:
        mem_mb=memory(2000),
        runtime=minutes(10, 0.1),
    shell:
        "{PHENOMIX} study phenome-scores {input.model:q} {input.events:q} --above {params.above} --threads {threads}"
        " -o {output:q} > {log:q} 2>&1"


rule phenome:
    input:
        [f"{PHENOME}/{part}-of-{PARTS}.parquet" for part in range(1, PARTS + 1)],
    output:
        f"{OUT}/phenome.parquet",
    log:
        f"{OUT}/logs/phenome.log",
    params:
        code=code("study.phenome"),
    threads: 1
    resources:
        mem_mb=memory(2500),
        runtime=minutes(10, 0.05),
    shell:
        "{PHENOMIX} study phenome {input:q} -o {output:q} > {log:q} 2>&1"
