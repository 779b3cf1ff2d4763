"""What the phenotypes look like, SS3M's against MC3M's: coherence, Figures 4 and 5, the expert review and Figure 3."""

SHOWN = {
    "ss3m": f"{OUT}/cells/{SHOWCASE_CELL}.model",
    "mc3m": f"{OUT}/cells/mc3m.model",
}


rule mc3m:
    input:
        events=EVENTS,
        split=SPLIT,
    output:
        SHOWN["mc3m"],
    log:
        f"{OUT}/logs/mc3m.log",
    params:
        n_phenotypes=SHOWCASE["n_phenotypes"],
        sweeps=sweeps_option("mc3m"),
        seed=config["seed"],
        code=code("study.ss3m.cell", MODELS["mc3m"].module),
    priority: LONG
    threads: threads_by_size
    resources:
        mem_mb=memory(800, 60),
        runtime=minutes(10, (sweeps("mc3m") or 500) / 500),
    shell:
        "{PHENOMIX} study mc3m {input.events:q} {input.split:q} --phenotypes {params.n_phenotypes} {params.sweeps}"
        " --seed {params.seed} --threads {threads} -o {output:q} > {log:q} 2>&1"


rule coherence:
    input:
        **SHOWN,
        events=EVENTS,
        split=SPLIT,
    output:
        f"{OUT}/coherence.csv",
    log:
        f"{OUT}/logs/coherence.log",
    params:
        code=code("study.ss3m.coherence"),
    priority: SHORT
    threads: 1
    resources:
        mem_mb=memory(600, 30),
        runtime=minutes(5, 0.02),
    shell:
        "{PHENOMIX} study coherence {input.ss3m:q} {input.mc3m:q} {PREPARED:q} -o {output:q} > {log:q} 2>&1"


rule wordclouds:
    input:
        **SHOWN,
        coherence=rules.coherence.output[0],
    output:
        [f"{OUT}/wordclouds/{name}.png" for name in ("figure4", "figure5", "figure5_mc3m")],
    log:
        f"{OUT}/logs/wordclouds.log",
    params:
        seed=config["seed"],
        code=code("study.ss3m.cloud_figures"),
    localrule: True
    threads: 1
    resources:
        mem_mb=memory(600, 5),
    shell:
        "{PHENOMIX} study wordclouds {input.ss3m:q} {input.mc3m:q} {input.coherence:q} --seed {params.seed}"
        " -o {OUT:q}/wordclouds > {log:q} 2>&1"


rule review_kit:
    """The key goes to review/keys/. It is no output, so that a new kit never deletes the key to one being rated."""
    input:
        **SHOWN,
    output:
        f"{OUT}/review/kit.html",
    log:
        f"{OUT}/logs/review_kit.log",
    params:
        seed=config["seed"],
        code=code("study.expert_review.kit"),
    localrule: True
    threads: 1
    resources:
        mem_mb=memory(600, 5),
    shell:
        "{PHENOMIX} study review-kit {input.ss3m:q} {input.mc3m:q} {PREPARED:q} --seed {params.seed}"
        " -o {OUT:q}/review > {log:q} 2>&1"


def returned_ratings(wildcards):
    if not config["ratings"]:
        raise WorkflowError("Figure 3 needs raters' answers. Put their files in a folder and add --config ratings=FOLDER.")
    return [file for file in settings.table_files(config["ratings"]) if not file.lower().endswith(".txt")]


rule figure3:
    input:
        returned_ratings,
    output:
        figure=f"{OUT}/review/figure3.png",
        table=f"{OUT}/review/agreement.csv",
    log:
        f"{OUT}/logs/figure3.log",
    params:
        files=lambda wildcards: settings.stamp(config["ratings"]),
        code=code("study.expert_review.ratings"),
    localrule: True
    threads: 1
    resources:
        mem_mb=memory(500),
    shell:
        "{PHENOMIX} study figure3 {input:q} -o {OUT:q}/review > {log:q} 2>&1"
