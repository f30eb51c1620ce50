"""`ccf-bench report`"""

from pathlib import Path

from ccf_agents.cli.outputs import check_output


def run(
    results: Path = Path("results"),
    /,
    out: Path | None = None,
    csv: Path | None = None,
    update: tuple[Path, ...] = (),
    no_videos: bool = False,
    overwrite: bool = False,
) -> None:
    """Turn the results of `ccf-bench run` into Markdown tables, a page and a CSV file.

    Without OUT, CSV or UPDATE, it prints the tables.

    Args:
        results: The folder of results.
        out: A self-contained HTML page to write, with charts and videos.
        csv: A file to write with every seed's figures at every budget.
        update: Markdown files in which to replace what stands between <!-- headline --> and
            <!-- /headline -->, or <!-- results --> and <!-- /results -->.
        no_videos: Leave them out of the page.
        overwrite: Replace OUT and CSV.
    """
    from ccf_benchmarks.markdown import update as update_page
    from ccf_benchmarks.sweep.report import curves, markdown, page, spreadsheet

    for path in filter(None, (out, csv)):
        check_output(path, overwrite, *update, *results.glob("*.json"))
    benchmark = curves.read_benchmark(results)
    sections = markdown.sections(benchmark)
    for path in update:
        update_page(path, sections)
    if csv:
        spreadsheet.write_csv(benchmark, csv)
    if out:
        page.benchmark_page(benchmark, videos=not no_videos).save(out)
    written = [str(path) for path in (*update, csv, out) if path]
    print(f"Wrote {', '.join(written)}" if written else sections["results"])
