"""Every setting, with its default. One that is left unset is sized to the corpus (`pipelines/sizing.py`)."""

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder as unset

from lrmt_jax.errors import UserError


def get_config(variant: str = "", *, name: str = "base", variants: tuple[str, ...] = ()) -> ConfigDict:
    if variant not in ("", "tiny", *variants):
        raise UserError(f"config {name} has no variant {variant!r}; it has {', '.join(('tiny', *variants))}")
    config = ConfigDict()
    config.name = f"{name}:{variant}" if variant else name
    config.pipeline = "supervised"  # the module of `lrmt_jax.pipelines` that runs it
    config.seed = 1
    config.minutes = unset(float)  # for the whole command, across restarts
    config.init_from = ""  # a parent run, whose architecture, vocabularies and weights this one starts from
    config.teachers = ()  # run folders to distil, or usmt and unmt to train those first
    config.size_limit = unset(float)  # size as for at most this many tokens; unset: as `minutes` allow a Transformer
    config.precision = "auto"  # of matrix products: float32, bfloat16, int16, int8, or what suits the hardware

    config.data = data = ConfigDict()
    data.dir = ""  # a corpus folder; with neither this nor `train`, the built-in synthetic sample
    data.source = data.target = ""  # language labels
    data.helper = ""  # high-resource languages, with commas between
    data.train = data.dev = data.test = ""  # each a table, a prefix of aligned files, or "file1,file2"
    data.lexicon = ""  # a word list, source then target, that adds to the seed of a mapping
    data.columns = ""  # of a table: "source,target", as names or numbers
    data.encoding = "utf-8"
    data.limit = unset(int)  # train on a seeded sample of this many pairs; unset: all
    data.max_length = 200  # in tokens; longer training pairs are dropped

    config.vocabulary = vocabulary = ConfigDict()
    vocabulary.kind = "bpe"  # or unigram, or words
    vocabulary.source_size = unset(int)
    vocabulary.target_size = unset(int)  # with model.tie=all, the size of the one joint vocabulary
    vocabulary.min_count = 5  # of a word
    vocabulary.truecase = False  # of Moses's truecased tokens, instead of raw text

    # Embeddings that start as skip-gram vectors of the training text and mono.*.
    config.vectors = vectors = ConfigDict()
    vectors.kind = "none"  # or word2vec, or fasttext
    vectors.target = True  # the target's table too, not only the source's
    vectors.window = 5
    vectors.epochs = unset(int)
    vectors.lines = unset(int)  # at most, from each file
    vectors.mapping = "orthogonal"  # or self_learning, or none; word alignments give the seed
    vectors.space = "common"  # map into the language that the pairs have in common; or helper: into the first helper
    vectors.translations = True  # in the common space, move each word towards the words that it is aligned with

    config.model = model = ConfigDict()
    model.architecture = "lstm"  # or transformer
    model.width = unset(int)
    model.encoder_layers = unset(int)
    model.decoder_layers = unset(int)
    model.tie = "target"  # which embeddings are also the output layer: none, target or all
    model.gate = False  # mix the source's embeddings into the encoder's output
    model.dropout = unset(float)
    model.word_dropout = unset(float)
    model.uniform_init = 0.0  # draw every matrix from ±this; 0: by its size
    # For the LSTM.
    model.embedding_width = unset(int)
    model.encoder_width = unset(int)  # in each direction
    model.normalize = True  # scaled embeddings and attention scores, and a layer norm after each side
    # For the Transformer.
    model.heads = 4
    model.feed_forward = unset(int)
    model.activation = "relu"  # or swish, or gelu (the exact one)
    model.pre_norm = True
    model.norm_epsilon = 1e-5
    model.embedding_norm = False
    model.scale_embeddings = True
    model.positions = "sinusoidal"  # or marian, or learned
    model.max_positions = 512  # learned ones
    model.zero_start = False  # the decoder's first input is a zero vector
    model.attention_dropout = 0.0
    model.activation_dropout = 0.0

    config.sharing = sharing = ConfigDict()
    sharing.helper = "ignored"  # or optional, or required; or measured: it only counts towards the sizes
    sharing.shared = ()  # patterns of the parameters that all pairs share; a leading "!" excepts
    sharing.mirrored = ()  # the same, for helpers that have the source language in common, not the target
    sharing.tagged = False  # tell the network which language each sentence is in
    sharing.mix_power = 0.3  # each pair's share of the steps is its size to this power; 0 takes turns
    sharing.own_share = 0.0  # of the steps, at least, for the user's own pair; unset: more, the shorter `minutes` are

    config.optimizer = optimizer = ConfigDict()
    optimizer.name = "muon"  # or adam, or sgd
    optimizer.learning_rate = unset(float)
    optimizer.schedule = "linear"  # or halving, inverse_sqrt, constant
    optimizer.warmup = 50  # steps
    optimizer.hold = 0.3  # the share of the run before linear or halving starts to anneal
    optimizer.beta1, optimizer.beta2, optimizer.epsilon = 0.9, 0.98, 1e-9
    optimizer.weight_decay = 0.1
    optimizer.clip_norm = 1.0  # 0: no clipping
    optimizer.average = 1e-4  # the least weight of the newest parameters in their running average; 0: no average
    optimizer.frozen = ()  # patterns of the parameters that stay as they are

    config.train = train = ConfigDict()
    train.steps = unset(int)  # with `minutes` too, whichever ends first; with neither, the dev score decides
    train.batch_tokens = unset(int)  # on the target side, over all devices
    train.accumulate = 1  # batches in each update
    train.label_smoothing = 0.1
    train.per_sentence = False  # divide the loss by sentences, not tokens
    train.metric = "chrf"  # the dev score that picks the weights: chrf, bleu or loss
    train.patience = unset(int)  # validations without a gain before the run winds down; 0: no limit
    train.validate_every = unset(int)
    train.checkpoint_every = 1000  # and at each validation
    train.checkpoints = 1  # the latest ones that are kept, for `lrmt convert --average`
    train.shard_above = 50_000_000  # with more parameters, each device holds only a slice of them and of their state
    train.log_every = 50

    # Objectives on mono.*, beside any parallel text. Each is its steps in each language, for each iteration.
    config.monolingual = mono = ConfigDict()
    mono.masked_lm = mono.denoising = mono.back_translation = 0.0
    mono.lambda_ae = unset(str)  # the weight of denoising, by iteration: "0:1,100000:0.1,300000:0"
    mono.shuffle, mono.drop, mono.blank = 3.0, 0.1, 0.1  # its noise: in places, and shares of the tokens
    mono.temperature = 0.0  # of the half of the back-translations that are samples; with 0, all are greedy
    mono.stream_length = 64  # tokens in a row of the masked language model
    mono.lines = unset(int)  # at most, from each file
    mono.max_words = unset(int)  # longer lines are dropped, as are those over data.max_length

    # Unsupervised neural translation. A share is of the time that is left when its stage begins.
    config.unmt = unmt = ConfigDict()
    unmt.start = ("phrases",)  # any of vectors, masked_lm, and a warm-up on words or phrases
    unmt.selection = "dev"  # or round_trip, as when there is no dev set
    unmt.teacher_share = 0.12  # for the phrase-based system that words and phrases need

    config.pretraining = pretraining = ConfigDict()  # of the masked language model
    pretraining.share = 0.4
    pretraining.steps = unset(int)
    pretraining.batch_tokens, pretraining.accumulate = unset(int), 1
    pretraining.learning_rate = unset(float)
    pretraining.schedule, pretraining.warmup, pretraining.beta2 = "linear", 50, 0.98

    config.warm_up = warm_up = ConfigDict()
    warm_up.share = 0.95  # at most: back-translation can't make up for a warm-up that was cut short
    warm_up.steps = unset(int)  # unset: an epoch and a half, but at least 1,500, and at most train.steps
    warm_up.learning_rate = unset(float)
    warm_up.sentences = unset(int)  # of each language, at most

    # Students of teachers' translations, and what `nict` makes of them.
    config.pseudo = pseudo = ConfigDict()
    pseudo.pairs = ()  # from each teacher, or as many in that proportion as the text gives; empty: warm_up.sentences
    pseudo.beam = 1  # of a neural teacher; a phrase-based one has usmt.beam
    pseudo.rounds = 0  # further ones, in which the student becomes the teacher
    pseudo.students = 2  # in the ensemble

    config.reranking = reranking = ConfigDict()
    reranking.pairs = 3000  # the head of the dev set, on which no model trains; a third of one under twice as large
    reranking.beams = (12, 5)  # the neural n-best lists
    reranking.each = True  # lists from each member too, not only from their ensemble
    reranking.phrase_based = 30  # the length of that system's
    reranking.blend = False  # also splice the two kinds of translation, and score agreement with each kind's list

    config.fine_tuning = fine_tuning = ConfigDict()  # on the rest of the dev set, or on pairs like it
    fine_tuning.epochs, fine_tuning.batch_tokens = 10, 512
    fine_tuning.rate = 0.1  # times the network's learning rate

    config.best = best = ConfigDict()  # What is unset is chosen by `pipelines/recipe.py`.
    best.phrase_based = True  # for back-translating and reranking, if the time allows
    best.back_translated = unset(int)  # lines
    best.networks = unset(int)  # in the ensemble
    best.ablations = False  # also train a network without each ingredient, in the same budget

    config.decode = decode = ConfigDict()
    decode.beam = 5
    decode.length_penalty = 1.0  # hypotheses are ranked by log-probability / length ** this
    decode.careful = True  # split paragraphs into sentences, and mend lost addresses, placeholders and numbers
    decode.length_ratio = 2.0  # the limit of a translation's length over its source's, before a margin of 10 tokens

    config.table = table = ConfigDict()
    table.systems = ()  # configs, the baseline first; each gets the table's variant and changed settings
    table.seeds = 1  # runs of each, with seeds from `seed` on

    # Phrase-based systems.
    config.smt = smt = ConfigDict()
    smt.mono = True  # the language model of `smt` learns from mono.TARGET too
    smt.lines = unset(int)  # at most, from each monolingual file
    smt.order = 4  # of the language model
    smt.split_below = 0  # compounds seen fewer times than this are split in two
    smt.stand_ins = True  # read an unknown word as a known form of it, or as two known words
    smt.aligner = "eflomal"  # or ibm4, as mgiza
    smt.stem = 5  # words are aligned by this many letters; 0: whole
    smt.effort = 1.0  # scales eflomal's sweeps
    smt.longest = 7  # tokens on each side of an extracted phrase pair
    smt.smooth = True  # Kneser–Ney smoothing of phrase probabilities, instead of relative frequencies
    smt.min_count = 1  # of a pair whose source has several words
    smt.targets = 100  # extracted translations kept for each phrase
    smt.stack = 30  # hypotheses kept in a stack: the beam
    smt.pops = 200  # extensions scored in full for each stack
    smt.options = 20  # translations tried for each phrase
    smt.distortion = 6  # the longest jump; 0 is monotone

    config.tuning = tuning = ConfigDict()
    tuning.text = "dev"  # or mono: `usmt` tunes on back-translations, as it does when there is no dev set
    tuning.sentences = unset(int)  # at most
    tuning.iterations = 6  # of decoding and MIRA; 0: no tuning
    tuning.nbest = 100
    tuning.epochs = 30  # of MIRA, in each iteration
    tuning.fluency = 1.0  # multiplies the language model's weight of a refined system that was tuned on mono

    config.usmt = usmt = ConfigDict()
    usmt.width = 100  # of the word vectors; see also vectors.kind, window and epochs, and vocabulary.min_count
    usmt.mapping = "robust"  # a method of `lrmt map`
    usmt.supervised_mapping = "robust"  # in `nict_distant`, that of the rows that have a lexicon
    usmt.seed_words = "identical"  # or numerals, or none
    usmt.contexts = 0.0  # the share, in a word's vector, of counts of its neighbours; they also seed the mapping
    usmt.dev_lexicon = False  # seed the mapping with a lexicon that is extracted from the dev set
    usmt.phrases = 50_000  # the commonest of each language, words included
    usmt.longest = 6  # tokens in one of them
    usmt.joining = 100.0  # word2phrase's threshold
    usmt.targets = 20  # induced translations kept for each phrase
    usmt.sharpness = 30.0  # multiplies cosines before the softmax
    usmt.rounds = 4  # of refinement
    usmt.sentences = 200_000  # of each language in a round, at most; `minutes` may lower it
    usmt.growth = 2.0  # each round has this many times the sentences of the one before
    usmt.beam = 10  # for translating them

    if variant == "tiny":
        smt.lines, smt.effort = 1000, 0.1
        tuning.update(sentences=30, iterations=1, nbest=10, epochs=3)
        usmt.update(width=16, rounds=1, sentences=300)
        vectors.epochs = 1
        vocabulary.source_size = vocabulary.target_size = 500
        model.update(width=32, encoder_layers=1, decoder_layers=1)
        train.update(steps=20, batch_tokens=256)
        optimizer.warmup, decode.beam = 5, 2
    return config.lock()


def first_paper(config: ConfigDict) -> None:
    """Feng et al., section 4.2. What they leave out follows tensorflow/nmt's IWSLT15 recipe."""
    config.data.max_length = 50
    config.vocabulary.update(kind="words", min_count=5, source_size=1_000_000, target_size=1_000_000)
    config.model.update(width=600, encoder_width=600, embedding_width=512, encoder_layers=2, decoder_layers=2)
    config.model.update(tie="none", normalize=False, uniform_init=0.1, dropout=0.25, word_dropout=0.25)
    config.sharing.mix_power = 1.0
    config.optimizer.update(name="sgd", learning_rate=0.2, schedule="halving", warmup=0, hold=2 / 3)
    config.optimizer.update(weight_decay=0.0, clip_norm=5.0, average=0.0)
    # 128 sentences of the paper's English hold about 2,800 tokens.
    config.train.update(batch_tokens=2800, label_smoothing=0.0, per_sentence=True, metric="bleu")
    config.train.update(validate_every=5000, patience=10)
    config.decode.update(beam=10, length_penalty=0.0, length_ratio=2.0, careful=False)


def bench(config: ConfigDict) -> None:
    """What the two benchmark shapes have in common."""
    config.vocabulary.update(source_size=8000, target_size=8000)
    config.model.update(dropout=0.1, word_dropout=0.0)
    config.optimizer.update(name="adam", learning_rate=2e-3, schedule="inverse_sqrt", warmup=1000)
    config.optimizer.update(weight_decay=0.0, clip_norm=5.0, average=0.0)
    config.train.update(batch_tokens=2048, steps=200, log_every=15)
