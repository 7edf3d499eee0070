"""The names of everything that annotation writes."""

from dataclasses import dataclass, fields
from typing import Self

NO_VALUE = "(no value)"  # the sample of cells that have none
NORMAL_PARENT = "normal"  # of the root of a tree of clones
MALIGNANT_CELL = "malignant cell"
POSSIBLY_MALIGNANT_CELL = "possibly malignant cell"


@dataclass(frozen=True)
class Keys:
    """Key names under one prefix: each field but `uns` holds `<prefix>_<field>`."""

    uns: str
    cell_type: str
    cell_type_ontology_term_id: str
    cell_type_unsmoothed: str
    lineage: str
    confidence: str
    novelty: str
    model_type: str
    quality: str
    doublet_score: str
    second_type: str
    species: str
    corrected: str
    normal_type: str
    malignant: str
    malignant_score: str
    cell_of_origin: str
    cell_of_origin_ontology_term_id: str
    cell_of_origin_probability: str
    cell_of_origin_runner_up: str
    clone: str
    cancer_type: str
    state: str
    states: str
    node_probabilities: str
    cnv: str
    cnv_score: str
    fine_cluster: str
    contour_labels: str

    @classmethod
    def under(cls, prefix: str) -> Self:
        """The keys for `key_added=prefix`."""
        if not prefix or "/" in prefix:
            raise ValueError(f"{prefix!r} cannot be a key in an AnnData file. Choose a name without '/'.")
        return cls(prefix, *(f"{prefix}_{field.name}" for field in fields(cls)[1:]))

    @staticmethod
    def colors(column: str) -> str:
        """Where scanpy looks in `uns` for the colours of an `obs` column."""
        return f"{column}_colors"

    def everything(self) -> list[str]:
        """Each key that a new annotation removes. The profiles of `tl.cnv` stay, since they need no labels."""
        names = [name for name in vars(self).values() if name not in (self.uns, self.cnv, self.cnv_score)]
        return names + [self.colors(name) for name in names]
