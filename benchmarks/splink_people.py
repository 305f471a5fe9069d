"""Splink on the generated people, set up as its quickstart and tutorial advise.

    python benchmarks/splink_people.py PEOPLE.csv MODEL.json OUT.parquet

It trains and saves the model if there is none, and otherwise uses it.
"""

import sys
from pathlib import Path

import splink.comparison_library as cl
from splink import DuckDBAPI, Linker, SettingsCreator, block_on


def main(people: str, model: str, out: str) -> None:
    database = DuckDBAPI()
    database.duckdb_con.read_csv(people, all_varchar=True).to_table("people")
    table = database.register("people")
    if Path(model).exists():
        linker = Linker(table, model)
    else:
        settings = SettingsCreator(
            link_type="dedupe_only",
            unique_id_column_name="id",
            # The street alone stands for the address, as its docs warn against columns that predict each other.
            comparisons=[
                cl.NameComparison("first_name"),
                cl.NameComparison("last_name"),
                cl.DateOfBirthComparison("birth_date", input_is_string=True),
                cl.EmailComparison("email"),
                cl.LevenshteinAtThresholds("phone", 1),
                cl.JaroWinklerAtThresholds("street", [0.92]),
            ],
            blocking_rules_to_generate_predictions=[
                block_on("email"),
                block_on("phone"),
                block_on("last_name", "birth_date"),
                block_on("first_name", "birth_date"),
                block_on("street", "postcode"),
                block_on("first_name", "last_name", "postcode"),
            ],
        )
        linker = Linker(table, settings)
        certain = [block_on("email"), block_on("first_name", "last_name", "birth_date")]
        linker.training.estimate_probability_two_random_records_match(certain, recall=0.7)
        linker.training.estimate_u_using_random_sampling(max_pairs=1e7, seed=1)
        for rule in (block_on("email"), block_on("phone")):
            linker.training.estimate_parameters_using_expectation_maximisation(rule)
        linker.misc.save_model_to_json(model)
    pairs = linker.inference.predict(threshold_match_probability=0.5)
    clusters = linker.clustering.cluster_pairwise_predictions_at_threshold(pairs, 0.95)
    clusters.as_duckdbpyrelation().select("id, cluster_id AS pid").write_parquet(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
