"""`graphres train`: a classifier from the labels, in force from the next run."""

from graphres.config import Config
from graphres.errors import GraphresError
from graphres.learning.fit import FEWEST, best_classifier
from graphres.learning.labels import stored_labels
from graphres.learning.pool import Pool, scorer_of
from graphres.ledger.draft import Draft
from graphres.ledger.ledger import Ledger
from graphres.ledger.writer import writing
from graphres.matching.model import Classifier


def train(config: Config, type_name: str | None) -> Classifier:
    store = config.locate(config.store)
    Ledger.published(store)
    with writing(store) as ledger:
        type_name, scorer = scorer_of(config, ledger, type_name)
        examples = Pool(scorer).examples(stored_labels(ledger, scorer.features["vid"]))
        if not examples.suffice:
            raise GraphresError(
                f"Training needs at least {FEWEST} pairs labelled yes and {FEWEST} labelled no; there are "
                f"{examples.answers.sum()} and {(~examples.answers).sum()}. Add some with `graphres label`."
            )
        classifier, model = best_classifier(examples), ledger.model()
        model.types[type_name] = model.types[type_name].model_copy(update={"classifier": classifier})
        draft = Draft(ledger)
        draft.manifest.model = draft.write_model(model)
        draft.commit()
        return classifier
