"""The sizes and the weights of a patch's loss."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PatchSettings:
    """The settings of the four terms of the loss: stay, learn, rank and steady. Staying has a weight of at most 1."""

    stay_rows: int = 2_000
    """How many rows of the corpus without a spurious term the model must answer as it did."""
    stay_batch: int = 16
    """How many examples of the stay term a step takes."""
    enough_stay_rows: int = 200
    """With fewer examples the stay term weighs less, since they say little of how the model should stay."""
    stay_weight_on_the_log: float = 0.3
    """Without training data the rows are the log's, and the model's answers to them include the very errors."""
    weak_stay_weight_on_the_log: float = 0.05
    """Used in place of that where any row of the log may have a label that is new, or beside the rank term."""
    stay_weight_beside_rank: float = 0.6
    """The rank term holds the model in place too. At 0.2 the corpus's rows sink with the log's, and lose recall."""
    joined_rows: int = 150
    """The most texts that are made of a false alarm and a row that is rightly flagged."""
    joined_rows_a_false_alarm: int = 10
    """The most of those texts that one false alarm stands in."""

    learn_batch: int = 16
    """How many examples of the learn term a step takes."""
    weight_a_row: float = 0.007
    """What each taught row adds to the total weight of its kind."""
    production_weight: tuple[float, float] = (0.05, 0.6)
    """The least and the most that the production rows weigh together. A few must not outweigh the corpus.

    More is a trade. At 2 or 3, MiniLM gains 2 to 4 points of AUC on HateCheck and loses 1 to 4 on civil's own rows.
    On hateval it only loses.
    """
    complaint_weight: tuple[float, float] = (0.1, 0.25)
    """The least and the most that the complaints weigh together. Even a single one must be learned."""
    most_reweighting: float = 10
    """How many times more the rows of a rare label may weigh."""
    copies_of_complaints: int = 200
    """How many swapped copies are drawn of all the complaints together. Each gets at least one."""

    ranked_rows: int = 2_000
    """The most rows of an unlabelled log whose order is learned."""
    least_ranked_rows: int = 100
    """With fewer, no order is learned."""
    enough_rows_a_label: int = 10
    """Nor is it with so many taught rows of each label. Those then teach better, and the log would hold them back."""
    rank_batch: int = 20
    """How many rows of the log a step takes."""
    stay_batch_beside_rank: int = 8
    learn_batch_beside_rank: int = 4
    """How many examples the stay term and the learn term then take."""
    rank_weight: float = 0.125
    """The weight of the rank term, whose loss is a square and so larger than the others."""
    share_of_flags_to_drop: float = 0.3
    lowering_of_the_log: float = 0.5
    """The log's logits are taught to lie so far under those that would drop that share of its flags.

    A higher threshold would lower the corpus's rows too, and cost them recall for nothing. Where this goes too far, a
    blend with the live model takes some of it back.
    """
    probed_rows: int = 500
    """How many rows of the corpus the linear probe is fitted to. Four times as many order the log no better."""
    ridge: float = 10
    """What is added to each variance of the inner states, as a multiple of their mean. From 3 to 30 serves alike."""
    surely_positive_share: float = 0.03
    """This share of the log, with the highest scores, is taken to have the label. Even a rare label has as many."""
    least_surely_positive: int = 5
    """The fewest rows that are."""
    weight_of_a_known_positive: float = 0.25
    """What a row that the user gave the label weighs, where all of those rows together weigh 1."""
    weight_of_known_negatives: float = 0.6
    """How much it speaks against a row to be like the false alarms, where being like those rows counts 1."""

    edited_rows: int = 250
    """How many rows of the corpus get a spurious term taken out, and how many get one put in."""
    edited_taught_rows: int = 1_000
    """The most taught rows, beside the complaints, that get a spurious term taken out or swapped."""
    steady_batch: int = 6
    """How many pairs of a row and its edited copy a step takes."""
    steady_weight: float = 0.05
    """The weight of the steady term beside the user's rows."""
    steady_batch_alone: int = 16
    """The pairs that a step takes where the user gave no rows."""
    steady_weight_alone: float = 2.0
    """The weight where the user gave no rows. Holding the terms steady is then the whole goal."""
    steady_weight_alone_on_pairs: float = 0.3
    """The same for a reward model. It is unsure of most pairs, so staying hardly keeps its rewards from shrinking.

    Under a weight of 2 they shrink tenfold or more, which makes every difference small and ends no habit.
    """

    least_confidence: float = 0.8
    """Logits are sharpened until the model is this sure of its answers, on average."""
    most_sharpness: float = 8
    """The greatest factor that logits are sharpened by."""
    sharpness_steps: int = 13
    """How many factors are tried, evenly spaced on a log scale from 1 to the greatest."""


SETTINGS = PatchSettings()
