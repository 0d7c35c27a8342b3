import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    replaces = [("audits", "0001_initial")]
    initial = True

    dependencies = [
        ("runs", "0001_initial"),
        ("synsets", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Audit",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("choice", models.PositiveSmallIntegerField()),
                ("sample_size", models.PositiveIntegerField()),
                ("seed", models.PositiveBigIntegerField()),
                ("cells", models.JSONField()),
                ("created", models.DateTimeField(auto_now_add=True)),
                (
                    "created_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.RESTRICT, related_name="audits", to="runs.run"
                    ),
                ),
                (
                    "synset",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="audits",
                        to="synsets.synset",
                    ),
                ),
            ],
            options={"db_table": "audits_audit"},
        ),
        migrations.CreateModel(
            name="Sample",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("cell", models.PositiveSmallIntegerField()),
                (
                    "finding",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("positive", "Positive"),
                            ("ambiguous", "Ambiguous"),
                            ("negative", "Negative"),
                            ("unseen", "can't be seen"),
                        ],
                        max_length=10,
                    ),
                ),
                ("spare", models.BooleanField(default=False)),
                (
                    "audit",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="samples",
                        to="experts.audit",
                    ),
                ),
                (
                    "image",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="synsets.image"
                    ),
                ),
            ],
            options={"db_table": "audits_sample"},
        ),
        migrations.CreateModel(
            name="Judgement",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("answer", models.CharField(max_length=20)),
                (
                    "finding",
                    models.CharField(
                        choices=[
                            ("positive", "Positive"),
                            ("ambiguous", "Ambiguous"),
                            ("negative", "Negative"),
                            ("unseen", "can't be seen"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "sample",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="judgements",
                        to="experts.sample",
                    ),
                ),
            ],
            options={"db_table": "audits_judgement"},
        ),
        migrations.AddConstraint(
            model_name="sample",
            constraint=models.UniqueConstraint(fields=("audit", "image"), name="one_sample"),
        ),
        migrations.AddConstraint(
            model_name="judgement",
            constraint=models.UniqueConstraint(fields=("sample", "user"), name="one_judgement"),
        ),
    ]
