"""The variational Bayes poster: the Pima benchmark, and the latent class comparison.

A job fits one program's methods. Only the programs switched on now feed a table, so an old fit never passes as new.
"""

import json

PEERS = config["peers"] and Path(config["peers"]).expanduser()
OWN_TABLE = config["latent_class"]["table"] and Path(config["latent_class"]["table"]).expanduser()
if PEERS and not (PEERS / "conda-meta").is_dir():
    raise WorkflowError(
        f"The setting peers must be the folder of a conda environment, and {PEERS} is not. Make one with "
        "`micromamba create -y -p ./.peers -f envs/peers.yaml` and set peers=.peers."
    )
if OWN_TABLE and not OWN_TABLE.is_file():
    raise WorkflowError(f"The setting latent_class.table must be a file, and {OWN_TABLE} is not.")


def poster_fits(folder, *peers):
    return expand(f"results/{folder}/fits/{{program}}.parquet", program=["phenomix", *(peers if PEERS else ())])


def peers_option(wildcards):
    return [] if wildcards.program == "phenomix" else ["--peers", str(PEERS)]


def peers_history(wildcards):
    """The environment's own log of changes, so that an upgraded peer runs again."""
    return [] if wildcards.program == "phenomix" or not PEERS else PEERS / "conda-meta" / "history"


def by_program(own, peer, per_input_mb=0):
    """A peer needs far more: compiling a Stan model takes 3 GB."""
    return lambda wildcards, input, attempt: memory(own if wildcards.program == "phenomix" else peer, per_input_mb)(
        wildcards, input, attempt
    )


rule pima_fits:
    input:
        peers_history,
    output:
        "results/pima/fits/{program}.parquet",
    log:
        "results/pima/logs/{program}.log",
    params:
        folds=config["pima"]["folds"],
        peers=peers_option,
        seed=config["seed"],
        code=code("study.poster.pima"),
    priority: SHORT
    threads: 1
    resources:
        mem_mb=by_program(500, 4000),
        runtime=by_program(5, 6 * config["pima"]["folds"]),
    shell:
        "{PHENOMIX} poster pima-fits {wildcards.program} --folds {params.folds} {params.peers:q} --seed {params.seed}"
        " -o {output:q} > {log:q} 2>&1"


rule pima:
    input:
        poster_fits("pima", "jags", "stan", "pymc", "numpyro"),
    output:
        "results/pima/methods.csv",
        "results/pima/folds.csv",
        "results/pima/figure1.png",
    log:
        "results/pima/logs/methods.log",
    params:
        code=code("study.poster.collect"),
    localrule: True
    threads: 1
    resources:
        mem_mb=memory(500),
    shell:
        "{PHENOMIX} poster pima-table {input:q} -o results/pima > {log:q} 2>&1"


rule latent_class_fits:
    input:
        peers_history,
        OWN_TABLE or [],
    output:
        "results/latent_class/fits/{program}.parquet",
    log:
        "results/latent_class/logs/{program}.log",
    params:
        settings=lambda wildcards: json.dumps(config["latent_class"] | {"table": OWN_TABLE}, default=str),
        # Snakemake would miss an older file put in the table's place.
        stamp=OWN_TABLE and (OWN_TABLE.stat().st_size, int(OWN_TABLE.stat().st_mtime)),
        peers=peers_option,
        seed=config["seed"],
        code=code("study.poster.comparison"),
    priority: SHORT
    threads: 1
    resources:
        mem_mb=by_program(500 + config["latent_class"]["n_patients"] / 500, 4000, 50),
        runtime=by_program(5 + config["latent_class"]["n_patients"] / 2e4, 60, 2),
    shell:
        "{PHENOMIX} poster latent-class-fits {wildcards.program} --settings {params.settings:q} {params.peers:q}"
        " --seed {params.seed} -o {output:q} > {log:q} 2>&1"


rule latent_class:
    input:
        poster_fits("latent_class", "jags", "stan"),
    output:
        "results/latent_class/table3.csv",
        "results/latent_class/figure2.png",
    log:
        "results/latent_class/logs/table3.log",
    params:
        code=code("study.poster.collect"),
    localrule: True
    threads: 1
    resources:
        mem_mb=memory(500),
    shell:
        "{PHENOMIX} poster latent-class-table {input:q} -o results/latent_class > {log:q} 2>&1"


rule latent_class_agenda:
    output:
        "results/latent_class/selection.csv",
        "results/latent_class/marginalisation.csv",
    log:
        "results/latent_class/logs/agenda.log",
    params:
        patients=config["latent_class"]["n_patients"],
        seed=config["seed"],
        code=code("study.poster.agenda"),
    priority: SHORT
    threads: 1
    resources:
        mem_mb=memory(500 + config["latent_class"]["n_patients"] / 500),
        runtime=int(5 + config["latent_class"]["n_patients"] / 2e4),
    shell:
        "{PHENOMIX} poster latent-class-agenda --patients {params.patients} --seed {params.seed}"
        " -o results/latent_class > {log:q} 2>&1"


POSTER_TARGETS = [*rules.pima.output, *rules.latent_class.output, *rules.latent_class_agenda.output]
