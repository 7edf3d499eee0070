"""Cell Ontology terms for the leaves of the authors' Tabula Sapiens model."""

from census_sc._data import ontology

# A model-labelled mapping of the leaves whose name is not a term's. Where no term fits exactly, it gives a broader one.
LEAF_TERMS = {
    "alveolar fibroblast": "CL:0002553",  # fibroblast of lung
    "bronchial vessel endothelial cell": "CL:0000071",  # blood vessel endothelial cell
    "capillary aerocyte": "CL:4028003",  # alveolar capillary type 2 endothelial cell
    "cd24 neutrophil": "CL:0000775",  # neutrophil
    "cd4-positive t cell": "CL:0000624",  # CD4-positive, alpha-beta T cell
    "cd8-positive t cell": "CL:0000625",  # CD8-positive, alpha-beta T cell
    "cd8b-positive nk t cell": "CL:0000814",  # mature NK T cell
    "ciliary body": ontology.UNKNOWN,  # a tissue of several cell types
    "club cell of prostate epithelium": "CL:0002231",  # epithelial cell of prostate
    "duodenum glandular cell": "CL:1001589",  # duodenum secretory cell
    "hillock cell of prostate epithelium": "CL:0002231",  # epithelial cell of prostate
    "hillock-club cell of prostate epithelium": "CL:0002231",  # epithelial cell of prostate
    "immature enterocyte": "CL:0000584",  # enterocyte
    "lacrimal gland functional unit cell": "CL:0000066",  # epithelial cell
    "limbal stromal cell": "CL:0000499",  # stromal cell
    "mature enterocyte": "CL:0000584",  # enterocyte
    "myeloid progenitor": "CL:0000839",  # myeloid lineage restricted progenitor cell
    "naive thymus-derived cd4-positive t cell": "CL:0000895",  # naive thymus-derived CD4-positive, alpha-beta T cell
    "naive thymus-derived cd8-positive t cell": "CL:0000900",  # naive thymus-derived CD8-positive, alpha-beta T cell
    "nampt neutrophil": "CL:0000775",  # neutrophil
    "nkt cell": "CL:0000814",  # mature NK T cell
    "ocular surface cell": "CL:0000066",  # epithelial cell
    "paneth cell of epithelium of large intestine": "CL:0000510",  # paneth cell
    "respiratory mucous cell": "CL:0000319",  # mucus secreting cell
    "stellate cell": "CL:0000057",  # fibroblast: the authors use the label in pancreas and in liver
    "transit amplifying cell of large intestine": "CL:0009010",  # transit amplifying cell
    "vein or capillary endothelial cell": "CL:0000071",  # blood vessel endothelial cell
}
