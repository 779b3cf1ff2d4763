"""What each part of Phenotyper adds. It is outside the default run: ask for results/<cohort>/ablation.csv."""


rule ablation:
    input:
        EVENTS,
        LABELS,
        SPLIT,
    output:
        f"{OUT}/ablation.csv",
    log:
        f"{OUT}/logs/ablation.log",
    params:
        percents=[f"--percent={percent}" for percent in config["ablation"]["label_percents"]],
        draws=config["ablation"]["draws"],
        sweeps=sweeps_option("phenotyper"),
        seed=config["seed"],
        code=code("study.ss3m.ablation"),
    threads: threads_by_size
    resources:
        mem_mb=memory(800, 60),
        runtime=minutes(10, config["ablation"]["draws"] * len(config["ablation"]["label_percents"]) / 4),
    shell:
        "{PHENOMIX} study ablation {PREPARED:q} {params.percents} --draws {params.draws} {params.sweeps}"
        " --seed {params.seed} --threads {threads} -o {output:q} > {log:q} 2>&1"
