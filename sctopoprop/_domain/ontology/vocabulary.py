"""The conventions of cell type names that the ontology's synonyms lack. These tables are model-labelled."""


def _parse_table(text: str) -> dict[str, str]:
    """Read entries of the form "key key = value", which end at a semicolon or a line break."""
    entries = [entry.split("=") for line in text.splitlines() for entry in line.split(";") if entry.strip()]
    return {key: value.strip() for keys, value in entries for key in keys.split()}


def _parse_words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# An adjective and its noun are one word.
WORD_FORMS = _parse_table("""
    pancreatic = pancreas; pulmonary = lung; cardiac = heart; hepatic = liver; renal = kidney; thymic = thymus
    splenic = spleen; intestinal = intestine; gastric = stomach; colonic = colon; mammary = breast; retinal = retina
    cortical = cortex; hippocampal = hippocampus; cerebellar = cerebellum; striatal = striatum; placental = placenta
    dermal = dermis; epidermal = epidermis; tracheal = trachea; bronchial = bronchus; corneal = cornea
    arterial = artery; venous = vein; arteriolar = arteriole; venular = venule; ductal = duct; atrial = atrium
    ventricular = ventricle; endothelium endothelia = endothelial; epithelium epithelia = epithelial
    mesothelium = mesothelial; urothelium = urothelial; endocardium = endocardial; epicardium = epicardial
    stroma = stromal; mesenchyme = mesenchymal; microglia = microglial; glia = glial; ependyma = ependymal
    neuronal neurone = neuron; proliferating proliferative dividing prolif = cycling; leucocyte = leukocyte
    fibre = fiber; tumour = tumor; hemopoietic hematopoetic = hematopoietic; muller = mueller; fcgr3a = cd16
""")

# The abbreviations that have one meaning in single-cell studies.
ABBREVIATIONS = _parse_table("""
    nk = natural killer; ilc = innate lymphoid; treg = regulatory t; ctl = cytotoxic t
    th1 = t helper 1; th2 = t helper 2; th17 = t helper 17; tfh = follicular helper t; tcm = central memory t
    tem = effector memory t; trm = resident memory t; tex = exhausted t; teff = effector t; tconv = conventional t
    temra = terminally differentiated effector memory t; gdt tgd = gamma delta t; gd = gamma delta; abt = alpha beta t
    ilc1 = group 1 innate lymphoid; ilc2 = group 2 innate lymphoid; ilc3 = group 3 innate lymphoid
    mait = mucosal associated invariant t; inkt = type 1 nkt; reg = regulatory; mem = memory; gc = germinal center
    mono = monocyte; macro mac mph mphi = macrophage; tam = tumor associated macrophage; dc = dendritic
    cdc = conventional dendritic; pdc = plasmacytoid dendritic; modc = monocyte derived dendritic
    cdc1 dc1 = cd141 myeloid dendritic; cdc2 dc2 = cd1c myeloid dendritic; asdc = axl dendritic
    migdc mregdc = migratory dendritic; adc = activated dendritic; fdc = follicular dendritic; mdsc = myeloid suppressor
    neut neutro = neutrophil; baso = basophil; eos eosino = eosinophil; ery eryth erythro = erythroid
    mk mega = megakaryocyte; plt = platelet; hsc = hematopoietic stem; hspc = hematopoietic precursor
    cmp = common myeloid progenitor; clp = common lymphoid progenitor; gmp = granulocyte monocyte progenitor
    elp = early lymphoid progenitor; memp = megakaryocyte erythroid progenitor
    prog = progenitor; dn = double negative; dnt = double negative t; dp = double positive
    endo ec = endothelial; lec = lymphatic endothelial; epi = epithelial; fib fibro fb = fibroblast
    myoep myoepi = myoepithelial
    myofib myofibro = myofibroblast; caf = cancer associated fibroblast; smc = smooth muscle; peri = pericyte
    vsmc = vascular smooth muscle; at1 = lung alveolar type 1; at2 = lung alveolar type 2
    pnec = lung neuroendocrine; eec = enteroendocrine; astro = astrocyte; oligo odc = oligodendrocyte
    opc = oligodendrocyte precursor; cop = committed oligodendrocyte precursor; nfol = newly formed oligodendrocyte
    mfol = myelin forming oligodendrocyte; pvm = perivascular macrophage; msn = medium spiny neuron
    exc = excitatory; inh = inhibitory; gaba = gabaergic; glut = glutamatergic
""")

_BLOOD_ABBREVIATIONS = _parse_table("neu = neutrophil; mo = monocyte; meg = megakaryocyte; eo = eosinophil")
_CORTEX_ABBREVIATIONS = _parse_table("""
    pvalb = pvalb gabaergic interneuron; sst = sst gabaergic interneuron; vip = vip gabaergic interneuron
    lamp5 = lamp5 gabaergic interneuron; sncg = sncg gabaergic interneuron
""")

# By the Uberon label of the tissue or of a structure that contains it. A word that maps to itself is ambiguous there.
TISSUE_ABBREVIATIONS = {
    "blood": _BLOOD_ABBREVIATIONS,
    "bone marrow": _BLOOD_ABBREVIATIONS,
    "brain": _parse_table("ast = astrocyte; mic micro = microglial; oli ol od = oligodendrocyte; ex = excitatory"),
    "cerebral cortex": _CORTEX_ABBREVIATIONS,
    "heart": _parse_table("cm = cardiomyocyte; acm = atrium cardiomyocyte; vcm = ventricle cardiomyocyte; epi = epi"),
    "intestine": _parse_table("ta = transit amplifying; isc = intestine crypt stem; ec = ec"),
    "kidney": _parse_table("pt = proximal tubule epithelial; podo = podocyte"),
    "liver": _parse_table("hep = hepatocyte; hsc = hsc"),
    "pancreas": _parse_table("endo = endo"),
    "retina": _parse_table("rgc = retina ganglion"),
}
TISSUE_SYNONYMS = {"cortex": "cerebral cortex", "islet": "pancreas", "pbmc": "blood", "gut": "intestine"}

# Names in common use, which take precedence over the ontology's synonyms.
EXTRA_SYNONYMS = {
    "CD16+ monocyte": "CL:0000875",
    "CD56-bright NK": "CL:0000938",
    "CD56-dim NK": "CL:0000939",
    "CD16+ NK": "CL:0000939",
    "NKT": "CL:0000814",
    "CD4 Treg": "CL:0000792",
    "double negative T": "CL:0000084",
    "CD4- CD8- T": "CL:0000084",
    "immune": "CL:0000738",
    "lymphoid": "CL:0000542",
    "erythroid": "CL:0000764",
    "hematopoietic progenitor": "CL:0008001",
    "hematopoietic stem and progenitor": "CL:0008001",
    "B1": "CL:0000819",
    "pre-B": "CL:0000817",
    "large pre-B": "CL:0000957",
    "small pre-B": "CL:0000954",
    "pre-pro-B": "CL:0002045",
    "pre-DC": "CL:0002010",
    "DC progenitor": "CL:0001029",
    "ciliated sensory neuron": "CL:0000101",
    "inhibitory neuron": "CL:0000617",
    "excitatory neuron": "CL:0000679",
    "neuronal progenitor": "CL:0011020",
    "airway smooth muscle": "CL:0019019",
    "rod": "CL:0000604",
    "cone": "CL:0000573",
    "multiciliated": "CL:0005012",
    "epicardial": "CL:0011019",
    "choroid plexus": "CL:0000706",
    "aerocyte": "CL:4028003",
    "L6b": "CL:4023038",
    "tumor": "CL:0001063",
    "cancer": "CL:0001064",
    "pancreatic gamma": "CL:0002275",
}

# A name with one of these words and no cell type implies that type.
IMPLIED_TYPES = _parse_table("""
    cd4 cd8 = t; excitatory inhibitory glutamatergic gabaergic dopaminergic cholinergic serotonergic = neuron
    lymphatic artery vein capillary arteriole venule = endothelial; duct luminal = epithelial
""")

STOP_WORDS = _parse_words("cell of the in")
# People omit these from the ontology's names.
OPTIONAL_WORDS = _parse_words("human type thymusderived regular projecting")

# Each names an unrelated type in another tissue or species, or a place rather than a type.
AMBIGUOUS_WORDS = _parse_words("""
    alpha arc arcade beam bladder blood bone border bottle brain cap circulating collar crypt crystal cultured epc esc
    excretory flask heart horizontal hypothalamus inflammatory intercalary ipc kidney lamp5 lens mcp mmp nerve peg plug
    pole pore receptor retina seam sheath stalk storage stretch tether tip vec vip window yolk
""")
# Each names a type if it stands alone, and otherwise describes another, as in "ciliated neuron".
MODIFIER_WORDS = _parse_words("""
    adipose adventitial basal cartilage ciliated contractile decidual endocrine epicardial exocrine fat granule immune
    interstitial lymphoid mesenchymal mononuclear motile mucous muscle neural parietal perivascular pigment precursor
    progenitor reticular secretory serous stem stromal supporting suprabasal synovial tumor cancer
""")
# The modifiers that are nouns.
PROGENITOR_WORDS = _parse_words("progenitor precursor")
# The states that cut across subtypes: a "cycling Treg" is a regulatory rather than a cycling T cell.
TRANSIENT_STATES = _parse_words("cycling fetal")
# A word that describes a state or a subcluster, and has no suffix of an adjective.
STATE_WORDS = _parse_words("""
    early mid middle intermediate late mature immature quiescent memory effector helper resident homeostatic large small
    adult human mouse other misc mhc ifn subcluster subtype subset lineage high low left right phase
""")
# With one of these words, a name does not denote the type that it mentions.
BLOCKING_WORDS = _parse_words("""
    or not no without except cell~ doublet multiplet mixed contamination contaminated depleted debris ambient
    progenitor precursor stem blast type
""")
