"""Both papers' studies. config.yaml has the settings, and results/README.md lists the targets."""

from pathlib import Path


configfile: Path(workflow.basedir, "config.yaml")


include: "rules/common.smk"
include: "rules/data.smk"
include: "rules/bars.smk"
include: "rules/grid.smk"
include: "rules/phenotypes.smk"
include: "rules/ablation.smk"
include: "rules/phenome.smk"
include: "rules/poster.smk"
include: "rules/report.smk"


rule all:
    default_target: True
    input:
        rules.report.output,
        rules.review_kit.output,


onstart:
    start_job_server()


onsuccess:
    record_provenance()
    report_left_out()


onerror:
    record_provenance()
