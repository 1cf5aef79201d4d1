"""`cflib run`: fit a model, then recommend to every user."""

from dataclasses import replace

import pyarrow.parquet as pq

from cflib.cli.answering import fit_and_answer, write_together
from cflib.cli.context import Context
from cflib.cli.jobs import QualityGateOptions
from cflib.cli.questions import read_catalogue
from cflib.cli.summary import print_summary
from cflib.options.common import MAX_SIMILAR, ListOptions
from cflib.pipeline import ListPipeline
from cflib.progress import stage


def main(job: Context) -> None:
    table = job.read("input")
    with job.output() as folder:
        pipeline = ListPipeline.pick(job.settings, read_catalogue(job))
        if job.options(QualityGateOptions).min_quality is not None:
            pipeline = replace(pipeline, choice=replace(pipeline.choice, validate=True))
        model, question = fit_and_answer(job, folder, table, pipeline)
        with stage("Find similar items"):
            top = min(job.options(ListOptions).top, MAX_SIMILAR)
            model.similar_items(question.filters.eligible, top).write(folder / "similar")
            with (folder / "clusters").writing() as local:
                local.mkdir()
                pq.write_table(model.cluster_table(), local / "part-00000.parquet")
        if model.companions is not None:
            write_together(folder, model, question)
    print_summary(job)
