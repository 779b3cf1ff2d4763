# A Slurm cluster. The rules estimate each job's threads, memory and time. docs/guides/cluster.md says what to adapt.
executor: slurm
jobs: 100
cores: 4096 # For all jobs together. It keeps this machine's cores from capping any job's threads.
local-cores: 2 # For the tiny jobs, which stay on this machine.
retries: 2 # Each has twice the memory and time of the last, and a fit resumes from its checkpoint.
keep-going: true
latency-wait: 60 # Shared file systems show new files late.
slurm-status-command: squeue # Unlike sacct, it works without an accounting database.
slurm-init-seconds-before-status-checks: 10
# default-resources:
#   slurm_account: my_account
#   slurm_partition: my_partition
