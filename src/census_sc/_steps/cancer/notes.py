"""What limited the built-in call on one sample, in words."""

from typing import NamedTuple

import numpy as np

from census_sc._core.malignancy.blood import BloodSigns
from census_sc._core.malignancy.calls import NORMAL_UP_TO, Call
from census_sc._core.malignancy.context import Odds
from census_sc._core.malignancy.signs import Signs

# These two only choose the words, and change no call.
WHOLE_TRANSCRIPTOME = 5000  # genes
WORTH_A_NOTE = 0.01  # the share of the sample that a limit must touch

TRAIN = "To tell malignant from normal blood cells, train on a labelled reference with cs.tl.train(..., malignant=...)."


class Findings(NamedTuple):
    """For each group of a sample, its call and what that rests on."""

    calls: np.ndarray
    signs: Signs
    evidence: Odds
    blood: BloodSigns
    of_blood: bool
    """Whether the sample is of blood-forming or lymphoid tissue."""
    unplaced: np.ndarray
    """The share of each group's cells that show too few genes to be surely its own."""


def note(found: Findings) -> str:
    """A sentence for each limit that applies. They hold no figures, so that the log can list samples under each."""
    signs, (restricted, arrested, blasts, unseen) = found.signs, np.array(found.blood) > NORMAL_UP_TO
    unsure = (found.calls == Call.UNCERTAIN) & ~(of_clone := restricted | arrested | blasts)
    blind, few_genes = signs.blindness > 0.5, signs.n_genes < WHOLE_TRANSCRIPTOME
    aneuploid = found.evidence.copy_number > 0
    limits = {
        "Too few genes were measured to see copy number well. Use all genes if you have them.": (
            (unsure | (found.calls == Call.MALIGNANT)) & blind & few_genes
        ),
        "Some groups have too few cells or counts to see copy number well, and are uncertain.": (
            unsure & blind & ~few_genes
        ),
        "Some cells show too few genes to tell them from the tumour, and are uncertain.": (
            found.unplaced * (found.calls != Call.NORMAL).any()
        ),
        "Some cells show no gains or losses but express genes as a cancer does. They may be a diploid tumour or "
        "inflamed tissue, and are uncertain.": unsure & ~blind & ~aneuploid,
        "Some cells show faint gains or losses, too weak for a call, and are uncertain.": unsure & ~blind & aneuploid,
        "The sample has no immune or endothelial cells to show what the platform does to normal ones.": (
            unsure & (signs.n_references < 0.5)
        ),
        "Some malignant calls rest on expression, with no clear gains or losses.": (
            (found.calls == Call.MALIGNANT) & (found.evidence.copy_number < found.evidence.expression) & ~aneuploid
        ),
        "B or plasma cells express almost only one light chain, as in lymphoma and myeloma.": restricted,
        "B or plasma cells show too few light chains to rule out a clone, and are uncertain.": unsure & unseen,
        "Precursors of blood cells pile up on one path, as in leukaemia.": arrested,
        "Many precursors of blood cells express genes as a leukaemia does.": blasts & ~arrested,
        TRAIN: of_clone & (found.calls == Call.UNCERTAIN),
        "Cancers of T cells, and chronic myeloid ones, are found only if they have gains or losses.": (
            found.of_blood & (found.calls == Call.NORMAL)
        ),
    }
    least = WORTH_A_NOTE * signs.n_cells.sum()
    return " ".join(sentence for sentence, groups in limits.items() if signs.n_cells @ groups >= least)
