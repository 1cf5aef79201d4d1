"""`cflib recommend`: score histories with a saved model."""

from cflib.cli.context import Context
from cflib.cli.lists import Request, write_lists
from cflib.cli.summary import print_lists_summary
from cflib.errors import InputError
from cflib.lake.events import clean_events
from cflib.lake.workspace import Workspace
from cflib.models.model import Model
from cflib.progress import stage
from cflib.stages.counts import count_rows, no_usable_rows
from cflib.stages.histories import stored_blocks


def main(job: Context) -> None:
    settings = job.settings
    table = job.read("input")
    with job.output() as folder, Workspace(job.spark, settings["scratch"]) as workspace:
        with stage("Load the model"):
            model = Model.load(job.spark, settings["from_"])
        columns = model.event_options(table, settings)
        events = clean_events(table, columns)
        with stage("Count events"):
            rows, dropped = count_rows(events)
        if not rows:
            raise no_usable_rows(dropped)
        job.results |= {"model": model.name, "counts": {"events": rows}, "dropped": dropped}
        request = Request.of(job, events, model.catalogue, columns)
        if settings["users"] is not None:
            rows, _ = count_rows(request.events)
        seed = model.settings["seed"]
        blocks, survey = stored_blocks(request.events, model.catalogue, rows, workspace, seed)
        if not survey.entries and settings["users"] is None:
            raise InputError(
                "The model knows none of the items in the events; its ids look like "
                f"{str(model.catalogue.ids[0])!r}. Check --from and --item-col."
            )
        write_lists(job, folder, model, request, blocks, survey)
    print_lists_summary(job, model, request)
