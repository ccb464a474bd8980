#!/bin/bash
# One worker on each node, using all its GPUs. Run `make install-gpu` first. Then, from a directory
# that the nodes share:
#   sbatch trainers/slurm.sbatch --flagfile=study.cfg --workdir=runs/study --data_dir=data
# The workers listen on all interfaces without authentication: use a private network.
# A job that is requeued, or submitted again, continues from its last finished epoch.
#SBATCH --job-name=polar_tf
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=16
#SBATCH --time=04:00:00
#SBATCH --requeue
srun --kill-on-bad-exit .venv/bin/python -m polar_tf.train --strategy=multi_worker "$@"
