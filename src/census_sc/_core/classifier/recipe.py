"""The parameters of training."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The parameters of :func:`census_sc.tl.train`. `Recipe()` is the default recipe.

    Examples
    --------
    >>> Recipe.named("paper", sparsity=0.5, xgboost={"max_depth": 4}).rounds
    20
    """

    published: bool = False
    """Work as the R package does: summed counts for the hierarchy, ranks within each node's markers, squared error,
    and no linear evidence, calibration or novelty."""
    max_cells_per_type: int | None = 1000
    """The most cells of one type to learn from; `None` for all."""
    max_cells: int | None = 50_000
    """The most cells to learn from. The largest types give way first."""

    min_detected: float = 0.05
    """A marker is detected in at least this share of one side's cells."""
    min_log2_difference: float = 0.1
    """The least difference in log2(1 + mean counts per 10,000) between a marker's sides."""
    max_p: float = 1.0
    """A marker's two-sided Wilcoxon p-value is below this; 1 switches the test off."""
    adjust_p: bool = False
    """Apply `max_p` after Bonferroni's correction, as the paper says, rather than before, as its R package does."""
    markers_per_side: int | None = 100
    """The best markers of each child that a node's trees see; `None` for all that pass."""
    n_genes: int = 4000
    """The size up to which the model's genes are filled with each node's next best markers."""

    thinned_copies: int = 1
    """Copies of each cell, drawn anew with fewer counts."""
    ambient: float = 0.2
    """The most counts of another cell that such a copy gains, as a share of its own."""
    sparsity: float = 0.5
    """The share of values, from 0 to 0.99, dropped from one more copy of each cell. 0 makes no such copy."""

    rounds: int = 60
    """Boosting rounds at each node, if the trees have a weight."""
    max_rows_per_side: int | None = 2000
    """The most cells and copies of one child that a node's trees see."""
    xgboost: Mapping[str, Any] = field(default_factory=dict)
    """XGBoost parameters that replace the recipe's own."""

    from_built_in: bool = True
    """Start the linear evidence from what the built-in model knows of similar types, and favour its genes."""
    penalty: float = 2e-4
    """The ridge penalty of the linear evidence, against a loss in which each type has a weight of 1."""
    favour_specific: float = 0.25
    """From 0 to 1: how far that penalty is eased for genes that vary more between the types than within them."""
    distrust_abundant: float = 0.2
    """From 0 to 1: how far it is raised for abundant genes, whose levels depend most on the protocol."""
    tree_weight: float = 0.0
    """The trees' share, from 0 to 1, of each node's log-probability. With 0 none are grown, and the linear evidence
    decides alone."""
    folds: int = 2
    """Folds of the cross-validation that calibrates confidence and measures each type's F1; 0 skips it."""

    def __post_init__(self) -> None:
        shares = ("ambient", "favour_specific", "distrust_abundant", "tree_weight", "min_detected", "max_p")
        for name, highest in ({"sparsity": 0.99} | dict.fromkeys(shares, 1)).items():
            if not 0 <= getattr(self, name) <= highest:
                raise ValueError(f"{name} is {getattr(self, name)}, but must lie between 0 and {highest}.")
        for name in ("max_cells_per_type", "max_cells", "markers_per_side", "n_genes", "rounds", "max_rows_per_side"):
            if getattr(self, name) is not None and getattr(self, name) < 1:
                raise ValueError(f"{name} is {getattr(self, name)}, but must be at least 1.")
        if self.folds == 1 or min(self.folds, self.thinned_copies, self.penalty) < 0:
            raise ValueError("folds must be 0 or at least 2, and thinned_copies and penalty must not be negative.")

    @staticmethod
    def named(name: str, **changes: Any) -> "Recipe":
        """The recipe "default" or "paper", with `changes` to its parameters."""
        if name not in RECIPES:
            raise ValueError(f"There is no recipe {name!r}. Choose {' or '.join(map(repr, RECIPES))}.")
        return replace(RECIPES[name], **changes)


RECIPES = {
    "default": Recipe(),
    "paper": Recipe(
        published=True,
        max_cells_per_type=None,
        max_cells=None,
        min_detected=0.1,
        min_log2_difference=0.25,
        max_p=0.01,
        markers_per_side=None,
        thinned_copies=0,
        ambient=0,
        sparsity=0.9,
        rounds=20,
        max_rows_per_side=None,
        from_built_in=False,
        tree_weight=1,
        folds=0,
    ),
}
