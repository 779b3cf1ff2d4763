"""The maps from ICD codes to phecodes, in the layouts in which the PheWAS project and PheTK publish them."""

import pandas as pd

from phenomix.io.errors import InputError
from phenomix.io.tables import key, name_of, refuse
from phenomix.records.code_systems import ICD, system_name

# Headers, as `key` spells them.
PHECODE_CODES = ("icd", "code", "icd9", "icd9cm", "icd10", "icd10cm", "conceptcode")
PHECODE_SYSTEMS = ("flag", "vocabularyid", "system")
PHECODE_NAMES = ("phecodestring", "phecodestr", "phenotype", "description")


def phecode_lists(table: pd.DataFrame) -> pd.DataFrame:
    """A condition for each phecode, such as "Type 2 diabetes (250.2)", which takes in the phecodes under it."""
    headers = {key(name): name for name in table.columns}

    def column(names: tuple[str, ...]) -> str | None:
        return next((headers[name] for name in names if name in headers), None)

    codes, systems, titles = column(PHECODE_CODES), column(PHECODE_SYSTEMS), column(PHECODE_NAMES)
    if codes is None or (systems is None and system_name(codes) not in ICD):
        problem = "has phecodes but no ICD codes with their version. Use a map with columns such as ICD and flag"
        raise InputError(f"{name_of(table)} {problem}.")
    table = table.dropna(subset=[headers["phecode"], codes])
    table = table[~table[codes].str.contains(r"\w-\w")]  # Headings of blocks, such as A00-A09.
    lost_zeros = table[codes].str.fullmatch(r"\d\d?")
    refuse(table, lost_zeros, "the ICD code has lost its leading zeros. Use the map as it was published.")
    phecodes = table[headers["phecode"]]
    names = {phecode: phecode for phecode in phecodes.unique()}
    if titles is not None:
        titled = table.dropna(subset=titles).drop_duplicates(headers["phecode"])
        names |= {phecode: f"{title} ({phecode})" for phecode, title in titled[[headers["phecode"], titles]].to_numpy()}
    lists = pd.DataFrame({"code": table[codes], "source": "", "exact": True})
    lists["system"] = system_name(codes) if systems is None else table[systems].fillna("")
    lists["system"] = lists["system"].map(system_name).astype(object)
    lists.attrs = table.attrs
    not_icd = ~lists["system"].isin(ICD)
    refuse(lists, not_icd, f"{systems!r} must name ICD-9 or ICD-10. Use the map as it was published.")
    if "phecodeunrolled" in headers:
        unrolled = table[headers["phecodeunrolled"]].fillna(phecodes)
        return lists.assign(condition=unrolled.map(names).fillna(unrolled))
    lineage = {phecode: [names[above] for above in _lineage(phecode) if above in names] for phecode in names}
    return lists.assign(condition=phecodes.astype(object).map(lineage)).explode("condition")


def _lineage(phecode: str) -> list[str]:
    """250.21 is under 250.2, which is under 250."""
    whole, _, decimals = phecode.partition(".")
    return [whole, *(f"{whole}.{decimals[: length + 1]}" for length in range(len(decimals)))]
