"""Figure 2 of the SS3M paper: does SS3M recover the phenotypes that it simulated?"""

from phenomix.study.ss3m.grid import MODELS, SAMPLERS

BARS = config["bars"]


rule bars_cell:
    """One sampler at one share of labels, for every seed."""
    output:
        "results/simulation/cells/{model}-{percent,\\d+}.npy",
    log:
        "results/simulation/logs/{model}-{percent}.log",
    params:
        n_patients=BARS["n_patients"],
        seeds=BARS["seeds"],
        sweeps=f"--sweeps {BARS['sweeps']}" if BARS["sweeps"] else "",
        seed=config["seed"],
        code=lambda wildcards: code_hash("study.ss3m.bars", MODELS[wildcards.model].module),
    priority: LONG
    threads: 1
    resources:
        mem_mb=memory(500 + BARS["n_patients"] / 100),
        runtime=minutes(5 + BARS["seeds"] * BARS["n_patients"] * (BARS["sweeps"] or 500) / 3e6),
    shell:
        "{PHENOMIX} study bars {wildcards.model} --percent {wildcards.percent} --patients {params.n_patients}"
        " --seeds {params.seeds} {params.sweeps} --seed {params.seed} -o {output:q} > {log:q} 2>&1"


rule recovery:
    input:
        expand("results/simulation/cells/{model}-{percent}.npy", model=SAMPLERS, percent=BARS["label_percents"]),
    output:
        table="results/simulation/recovery.csv",
        figure="results/simulation/figure2.png",
    log:
        "results/simulation/logs/recovery.log",
    params:
        seed=config["seed"],
        code=code("study.ss3m.bars_figure"),
    localrule: True
    threads: 1
    resources:
        mem_mb=memory(500),
    shell:
        "{PHENOMIX} study recovery {input:q} --seed {params.seed} -o results/simulation > {log:q} 2>&1"
