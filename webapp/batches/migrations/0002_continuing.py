import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("batches", "0001_initial")]

    operations = [
        migrations.AddField("batch", "source", models.CharField(default="", max_length=64)),
        migrations.AddField("entry", "digest", models.CharField(default="", max_length=64)),
        migrations.AlterField(
            "batch",
            "owner",
            models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="batches",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
    ]
